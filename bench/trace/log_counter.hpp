// Counts a program's debug lines in place of launches, for back ends that nothing can trace.
#pragma once

#include "bench/core/census.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench {

class LogCounter {
public:
    /// ECMAScript regular expressions. Throws for one that is not valid.
    explicit LogCounter(const std::vector<std::string>& patterns);
    ~LogCounter();

    /// Adds each line of `text` once for every pattern that it matches: under what the pattern's first group
    /// matched, or with no group under the pattern itself.
    void count(std::string_view text, LaunchCounts& counts) const;

private:
    struct Pattern;
    std::vector<Pattern> patterns_;
};

} // namespace fuselab::bench
