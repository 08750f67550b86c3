// Counts one arm's launches in a start of its own, which is never timed: tracing slows decode by 40%.
#pragma once

#include "bench/arms/drivers/session.hpp"

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fuselab::bench {

struct CellCensus {
    std::optional<Census> census;
    std::string why_not;            // when there is none
    std::optional<Failure> failure; // when the reason is that the arm could not load or run the cell
};

struct ArmCensus {
    std::vector<CellCensus> cells; // in the order given
};

/// The cells share `load`. The collector for the arm's kind of device counts; failing that, the arm's own
/// counts serve. With `log_patterns`, the output lines that match them are counted instead.
ArmCensus take_census(const Arm& arm, const Load& load, std::span<const Cell> cells,
                      const StartSession& start, const std::vector<std::string>& log_patterns = {});

} // namespace fuselab::bench
