// The steps that `explain` accounts for: recorded from a run's arms, or read from files.
#pragma once

#include "bench/analysis/sites.hpp"
#include "bench/run/request.hpp"

#include <filesystem>

namespace fuselab::bench {

struct StepRequest {
    RunRequest run; // only its arms count
    std::string model = "synth:small:q4_0";
    Settings settings;
    int prompt = 0; // 0 for a decoded token
    std::optional<int> context;
    std::vector<analysis::Pattern> patterns;
};

/// Builds the arms if need be. A base comes first, and only when one was named or told apart from the patch.
std::vector<analysis::Step> record_steps(const StepRequest& asked);

/// Plain or gzipped. Throws, naming the file, when it is damaged.
std::vector<analysis::Step> load_steps(const std::filesystem::path& file);

/// Gzipped when the name ends in ".gz".
void save_steps(const std::filesystem::path& file, std::span<const analysis::Step> steps);

} // namespace fuselab::bench
