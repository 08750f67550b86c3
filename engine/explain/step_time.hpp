// Where the time of one step goes: the engine runs it, and times each kernel.
#pragma once

#include "engine/runtime/session.hpp"

#include <optional>
#include <string>
#include <vector>

namespace fuselab::engine {

/// The launches of one kernel that do the same work, as in each layer.
struct KernelCost {
    std::string kernel;
    std::string work; // the shapes of its matrices, or else of its result
    std::int64_t launches = 0;
    double seconds = 0; // of all of them
    /// All that its operation reads and writes, over that operation's time, which may span other kernels too.
    std::optional<double> bytes_per_second;
};

struct StepTime {
    double seconds = 0;              // as the caller of a session sees it, with no kernel timed
    std::vector<KernelCost> kernels; // the costliest first
};

/// Loads the model, and takes the medians of several steps of `tokens` at `position`.
StepTime time_step(const std::filesystem::path& model, const Settings& settings, Hardware hardware,
                   std::int64_t tokens, std::int64_t position);

} // namespace fuselab::engine
