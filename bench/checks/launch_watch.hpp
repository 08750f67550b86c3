// Counts an arm's launches while it is being checked, to show that the kernels which the patch brought took
// part.
#pragma once

#include "bench/arms/drivers/session.hpp"
#include "bench/core/check.hpp"
#include "bench/trace/collector.hpp"

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

namespace fuselab::bench {

using KernelNames = std::set<std::string>;

/// Those that the patch launches more often than the base in a cell's census.
KernelNames kernels_of_the_patch(const Cell& cell);

/// The tracer that took the census of these cells, if one did.
std::optional<CensusSource> tracer_of(std::span<const Cell> cells);

/// Records which of these kernels a check did not launch, or that nobody could tell.
void note_kernels(Check& check, KernelNames kernels, const std::optional<LaunchCounts>& launches);

class LaunchWatch {
public:
    /// Without a tracer, the arm's own counts serve.
    LaunchWatch(Arm arm, std::optional<CensusSource> tracer);

    /// To be started in place of the arm, while this object lives.
    [[nodiscard]] const Arm& arm() const { return arm_; }
    [[nodiscard]] Load listening(Load load) const;

    /// Around the work to count. With neither, all of the program's work counts.
    void begin(Session& session);
    void end(Session& session);

    /// Once the program has ended. Empty when they could not be counted.
    [[nodiscard]] std::optional<LaunchCounts> launches() const;

private:
    Arm arm_;
    std::unique_ptr<Collector> collector_;
    std::optional<TimeSpan> span_;
    LaunchCounts own_counts_;
};

} // namespace fuselab::bench
