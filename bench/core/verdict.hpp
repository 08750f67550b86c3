// What the evidence says, of a cell and of a run.
#pragma once

#include "bench/core/names.hpp"

#include <array>
#include <optional>

namespace fuselab::bench {

/// In order of precedence for a run. A cell has one of the last four.
enum class Verdict { wrong, broken, not_fired, not_measured, passed, slower, faster, inconclusive, same };

constexpr std::array<std::string_view, 9> names_of(Verdict) {
    return {"wrong",  "broken", "not_fired",    "not_measured", "passed",
            "slower", "faster", "inconclusive", "same"};
}

/// How a run's cells make its verdict. A stored run keeps the rules that it was judged by.
enum class Rules {
    any_gain,       // of version 0.1.0: one faster cell was enough
    no_hidden_loss, // and no other cell may be hiding a loss
};

constexpr std::array<std::string_view, 2> names_of(Rules) {
    return {"any_gain", "no_hidden_loss"};
}

/// How a block's slices become one number: the trimmed mean of their log ratios, or the log ratio of their
/// sums.
enum class Series { trimmed, total };

constexpr std::array<std::string_view, 2> names_of(Series) {
    return {"trimmed", "total"};
}

struct Interval {
    double low_percent = 0;
    double high_percent = 0;

    [[nodiscard]] double half_width_percent() const { return (high_percent - low_percent) / 2; }
    bool operator==(const Interval&) const = default;
};

/// Positive means that the patch is faster.
struct Estimate {
    double change_percent = 0;
    std::optional<Interval> interval; // empty while it is unbounded

    bool operator==(const Estimate&) const = default;
};

/// A cell's blocks, judged as if the budget ended here.
struct Judgement {
    Verdict verdict = Verdict::inconclusive;
    bool below_delta = false;
    bool settled = false; // more blocks are not needed
    Series decided_by = Series::total;
    Estimate total;
    std::optional<Estimate> trimmed; // empty when the cell is judged on totals alone
    int base_stalls = 0;             // slices in which one arm took far longer than the other
    int patch_stalls = 0;
    bool too_steady = false; // the blocks hardly differ: cached results, or a coarse timer
    bool long_blocks_only =
        false; // long-lived processes behave otherwise, so the usual blocks were set aside

    [[nodiscard]] const Estimate& estimate() const {
        return decided_by == Series::trimmed && trimmed ? *trimmed : total;
    }
    /// Whether it is undecided, with room in its interval for a loss beyond delta.
    [[nodiscard]] bool may_hide_loss(double delta_percent) const {
        const std::optional<Interval>& interval = estimate().interval;
        return verdict == Verdict::inconclusive && (!interval || interval->low_percent <= -delta_percent);
    }
    bool operator==(const Judgement&) const = default;
};

} // namespace fuselab::bench
