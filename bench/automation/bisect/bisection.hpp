// The runs that lead from a good and a bad commit to the one that lost speed, stopped a kernel firing or
// broke a check.
#pragma once

#include "bench/report/json_values.hpp"
#include "bench/run/run_template.hpp"

namespace fuselab::bench::bisect {

struct Finding {
    Answer answer;
    bool names_a_commit = false; // a single one, confirmed against its parent
};

/// The good end is the base, as typed.
Finding find_commit(const RunTemplate& runs, const Both<std::string>& ends, const RunContext& context);

} // namespace fuselab::bench::bisect
