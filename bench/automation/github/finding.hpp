// What one machine has to say of one head: its section of the comment, and its commit status.
#pragma once

#include "bench/automation/github/alert.hpp"
#include "bench/automation/github/comment.hpp"
#include "bench/automation/github/project.hpp"

namespace fuselab::bench::github {

/// `gpus` has the GPU of each cell of the shown run. `remarks` are about the pull request's description.
Section section_for(const Evidence& evidence, std::span<const std::string> gpus,
                    std::span<const std::string> remarks, const std::string& machine,
                    const std::string& head);

/// GitHub has no neutral state, so whatever raises no alert succeeds, and its words say the rest.
CommitStatus status_for(const Section& section);

} // namespace fuselab::bench::github
