// The flags and profile keys of the census.
#pragma once

#include "bench/config/option.hpp"
#include "bench/trace/expectation.hpp"

namespace fuselab::bench {

struct CensusOptions {
    bool skipped = false;
    std::vector<Expectation> expectations;
    std::vector<std::string> log_patterns; // when there are any, they are counted in place of launches
};

Options census_options(CensusOptions& options);

Option count_log_option(std::vector<std::string>& patterns);

} // namespace fuselab::bench
