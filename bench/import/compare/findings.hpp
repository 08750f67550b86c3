// What two files say apart from speed: a crash, an operator case that newly fails, a perplexity that moved.
#pragma once

#include "bench/core/side.hpp"
#include "bench/core/verdict.hpp"
#include "bench/import/results.hpp"

namespace fuselab::bench::compare {

struct Finding {
    Verdict verdict = Verdict::passed; // or wrong, broken or inconclusive
    std::string subject;
    std::string text;
};

/// A crash that the patch alone has is `broken`. Any other notice leaves the comparison in doubt.
std::vector<Finding> notice_findings(const Both<std::vector<imported::Notice>>& notices);

/// A finding for each case that fails or has changed, after one for the logs as a whole.
std::vector<Finding> operator_findings(const imported::OperatorLog& base, const imported::OperatorLog& patch);

/// The runs are paired in order, and taken to be on one text.
std::vector<Finding> perplexity_findings(const Both<std::vector<imported::PerplexityRun>>& runs);

} // namespace fuselab::bench::compare
