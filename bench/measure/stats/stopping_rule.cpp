#include "bench/measure/stats/stopping_rule.hpp"

#include "engine/base/error.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace fuselab::bench {
namespace {

/// Under the stall guard either series may end up deciding, so they share the cell's error rate.
constexpr double usual_share = 0.8;
constexpr double reserve_share = 0.2;

void require(bool holds, const char* rule) {
    if (!holds) {
        throw Error(ErrorKind::bad_input, rule);
    }
}

/// A sign test at 1.5 standard deviations. It is eager on purpose: a needless switch only costs blocks.
bool one_arm_stalls_more(double patch_stalls, double base_stalls) {
    const double excess = patch_stalls - base_stalls;
    return excess * excess > 2.25 * (patch_stalls + base_stalls);
}

Verdict cell_verdict(const Estimate& estimate, double delta_percent) {
    if (!estimate.interval) {
        return Verdict::inconclusive;
    }
    if (estimate.interval->low_percent > 0) {
        return Verdict::faster;
    }
    if (estimate.interval->high_percent < 0) {
        return Verdict::slower;
    }
    return clears_delta(estimate, delta_percent) ? Verdict::same : Verdict::inconclusive;
}

double half_width_percent(const Estimate& estimate) {
    return estimate.interval ? estimate.interval->half_width_percent()
                             : std::numeric_limits<double>::infinity();
}

} // namespace

StoppingRule::StoppingRule(const Criteria& criteria) : criteria_(criteria) {
    require(criteria.alpha > 0 && criteria.alpha < 1, "alpha must lie between 0 and 1");
    require(criteria.planned_cells > 0, "a run needs at least one cell");
    require(criteria.delta_percent > 0 && criteria.delta_percent < 100,
            "delta must lie between 0 and 100 percent");
    require(criteria.precision_percent.value_or(1) > 0, "the precision must be above 0 percent");
    require(criteria.max_blocks.value_or(1) > 0, "a cell needs at least one block");
}

void StoppingRule::add(const BlockSummary& block, Side first) {
    if (criteria_.series == Series::trimmed && block.pairs < fewest_pairs_to_trim) {
        throw Error(ErrorKind::internal,
                    fmt::format("a trimmed mean of {} slice pairs can hide stalls", block.pairs),
                    "judge such blocks on total time");
    }
    trimmed_.push_back(block.trimmed);
    total_.push_back(block.total);
    leaders_.push_back(first);
    patch_stalls_ += block.patch_stalls;
    base_stalls_ += block.base_stalls;
}

Judgement StoppingRule::judgement() const {
    Judgement judgement{.base_stalls = base_stalls_, .patch_stalls = patch_stalls_};
    if (total_.empty()) {
        return judgement;
    }
    const double level = criteria_.alpha / criteria_.planned_cells;
    if (criteria_.series == Series::total) {
        judgement.total = estimate_of(total_, level);
    } else {
        judgement.total = estimate_of(total_, reserve_share * level);
        judgement.trimmed = estimate_of(trimmed_, usual_share * level);
        judgement.decided_by =
            one_arm_stalls_more(patch_stalls_, base_stalls_) ? Series::total : Series::trimmed;
    }
    judgement.too_steady = too_steady(judgement.decided_by == Series::total ? total_ : trimmed_);
    judgement.verdict = cell_verdict(judgement.estimate(), criteria_.delta_percent);
    const bool has_direction = judgement.verdict == Verdict::faster || judgement.verdict == Verdict::slower;
    judgement.below_delta =
        has_direction && std::abs(judgement.estimate().change_percent) < criteria_.delta_percent;
    judgement.settled = enough(judgement);
    return judgement;
}

Estimate StoppingRule::estimate_of(std::span<const double> series, double level) const {
    if (!criteria_.precision_percent) {
        return sequential_estimate(series, level);
    }
    Both<std::vector<double>> by_leader;
    for (std::size_t block = 0; block < series.size(); ++block) {
        by_leader[leaders_[block]].push_back(series[block]);
    }
    return precise_estimate(by_leader, level, *criteria_.precision_percent);
}

bool StoppingRule::enough(const Judgement& judgement) const {
    const auto blocks = std::ssize(total_);
    if (criteria_.max_blocks && blocks >= *criteria_.max_blocks) {
        return true;
    }
    if (criteria_.precision_percent &&
        half_width_percent(judgement.estimate()) > *criteria_.precision_percent) {
        return false;
    }
    return clears_delta(judgement.estimate(), criteria_.delta_percent) ||
           blocks >= criteria_.max_blocks.value_or(default_max_blocks);
}

Judgement judge(std::span<const Block> blocks, const Criteria& criteria) {
    StoppingRule rule(criteria);
    for (const Block& block : blocks) {
        rule.add(summarize_block(block.slices), block.first);
    }
    return rule.judgement();
}

bool clears_delta(const Estimate& estimate, double delta_percent) {
    if (!estimate.interval) {
        return false;
    }
    const auto [low, high] = *estimate.interval;
    const bool inside = -delta_percent < low && high < delta_percent;
    return inside || low > delta_percent || high < -delta_percent;
}

} // namespace fuselab::bench
