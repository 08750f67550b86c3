// Reads the output of llama-perplexity, with or without --kl-divergence. That program exits 0 on most
// failures, so its text is the only evidence.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench::imported {

struct PerplexityRun {
    int line = 0;
    std::vector<double> chunks;       // the running estimate after each chunk
    std::optional<double> perplexity; // the final estimate
    std::optional<double> uncertainty;
    std::optional<double> base_perplexity; // this and the next three come from --kl-divergence
    std::optional<double> mean_kld;
    std::optional<double> maximum_kld;
    std::optional<double> same_top_percent;
    std::string error; // the program's own complaint

    /// A chunk, the estimate or a divergence is NaN or infinite. An uncertainty that is NaN is healthy.
    [[nodiscard]] bool failed() const;

    /// It reached its final estimate or its divergence statistics.
    [[nodiscard]] bool finished() const { return perplexity || mean_kld; }

    /// "failed", "finished" or "unfinished"
    [[nodiscard]] std::string_view status() const;
};

/// One entry for each run in the log.
std::vector<PerplexityRun> read_perplexity_log(std::string_view bytes);

} // namespace fuselab::bench::imported
