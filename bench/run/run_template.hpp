// A profile and flags of `run`, for a command that makes many runs and chooses their arms itself.
#pragma once

#include "bench/core/run.hpp"
#include "bench/run/comparison.hpp"
#include "bench/run/request.hpp"

#include <utility>

namespace fuselab::bench {

class RunTemplate {
public:
    /// --profile, and the flags of `run` but for those that choose arms or are `withheld`. They write to this
    /// object.
    Options options(std::vector<std::string> withheld = {});

    [[nodiscard]] const std::string& profile() const { return profile_; }

    /// With no arms. Throws for what is wrong with the profile or the flags.
    [[nodiscard]] RunRequest request() const;

    /// Carries out the request, and stores with it the `fuselab run` command that repeats it: the profile,
    /// the flags, its arms and `more`. Throws Interrupted for a run that a signal cut short.
    [[nodiscard]] Run run(const RunRequest& request, const std::vector<std::string>& more,
                          RunContext context) const;

private:
    std::string profile_;
    std::vector<std::pair<std::string, std::string>> flags_; // name and value
};

} // namespace fuselab::bench
