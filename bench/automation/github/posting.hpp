// Makes the outside world say what a machine found. Both steps may be taken again after a crash.
#pragma once

#include "bench/automation/github/comment.hpp"
#include "bench/automation/github/project.hpp"

namespace fuselab::bench::github {

/// Sees to it that `login` has one report on the pull request, and that it holds the section. Writes only if
/// that is not so already, and says whether it did.
bool ensure_comment(const Project& project, const std::string& login, const Pull& pull,
                    const Section& section);

/// Posts an alert as JSON. Its `id` is the same whenever the same alert is sent again. Throws unless it is
/// taken.
void send_webhook(const std::string& url, const Project& project, const Pull& pull, const Section& section);

} // namespace fuselab::bench::github
