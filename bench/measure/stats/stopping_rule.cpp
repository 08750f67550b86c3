#include "bench/measure/stats/stopping_rule.hpp"

#include "engine/base/error.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace fuselab::bench {
namespace {

void require(bool holds, const char* rule) {
    if (!holds) {
        throw Error(ErrorKind::bad_input, rule);
    }
}

bool is_inside(const Interval& interval, double delta_percent) {
    return -delta_percent < interval.low_percent && interval.high_percent < delta_percent;
}

/// What one series says by itself.
struct Finding {
    Verdict verdict = Verdict::inconclusive;
    bool below_delta = false;

    bool operator==(const Finding&) const = default;
};

Finding finding_of(const Estimate& estimate, double delta_percent) {
    if (!estimate.interval) {
        return {};
    }
    const bool inside = is_inside(*estimate.interval, delta_percent);
    if (estimate.interval->low_percent <= 0 && estimate.interval->high_percent >= 0) {
        return {inside ? Verdict::same : Verdict::inconclusive};
    }
    if (!inside && std::abs(estimate.change_percent) < delta_percent) {
        return {}; // probably too small to matter, but that has not been shown
    }
    return {estimate.change_percent > 0 ? Verdict::faster : Verdict::slower, inside};
}

double half_width_percent(const Estimate& estimate) {
    return estimate.interval ? estimate.interval->half_width_percent()
                             : std::numeric_limits<double>::infinity();
}

/// A very wide interval that only just leaves out 0 is the likeliest to be wrong, when starts are alike. It
/// is a verdict if the budget ends there, but no reason to stop.
bool is_barely_clear(const Estimate& estimate) {
    constexpr double least_share = 0.15; // of the estimate, between 0 and the interval
    const double nearer =
        estimate.change_percent > 0 ? estimate.interval->low_percent : estimate.interval->high_percent;
    return nearer / estimate.change_percent < least_share;
}

/// Whether the interval would clear delta, were it to shrink about its middle until the last block. It
/// shrinks sooner when a few stalls are all that widens it.
bool is_likely_to_settle(const Judgement& judgement, int blocks, double delta_percent) {
    const double done = static_cast<double>(blocks) / default_max_blocks;
    const bool is_blurred =
        judgement.trimmed && !stalls_are_uneven(judgement) && clears_delta(*judgement.trimmed, delta_percent);
    const double margin = half_width_percent(judgement.estimate()) * (is_blurred ? done : std::sqrt(done));
    return std::abs(std::abs(judgement.estimate().change_percent) - delta_percent) > margin;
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
    blocks_.push_back({block, first, block.pairs > criteria_.usual_pairs.value_or(block.pairs)});
    pairs_ += block.pairs;
    patch_stalls_ += block.patch_stalls;
    base_stalls_ += block.base_stalls;
}

Judgement StoppingRule::judgement() const {
    Judgement judgement{.base_stalls = base_stalls_, .patch_stalls = patch_stalls_};
    if (blocks_.empty()) {
        return judgement;
    }
    judgement.long_blocks_only = has_late_change();
    const auto judged = [&](Series series) {
        return changes(series, judgement.long_blocks_only ? std::optional(true) : std::nullopt);
    };
    const double level = criteria_.alpha / criteria_.planned_cells;
    judgement.total = estimate_change(judged(Series::total), level, criteria_.precision_percent);
    if (criteria_.series == Series::trimmed) {
        judgement.trimmed = estimate_change(judged(Series::trimmed), level, criteria_.precision_percent);
        judgement.decided_by = trimmed_decides(judgement) ? Series::trimmed : Series::total;
    }
    judgement.too_steady = too_steady(judged(judgement.decided_by));
    const Finding finding = finding_of(judgement.estimate(), criteria_.delta_percent);
    judgement.verdict = finding.verdict;
    judgement.below_delta = finding.below_delta;
    judgement.settled = enough(judgement);
    return judgement;
}

bool StoppingRule::wants_long_block() const {
    if (!criteria_.usual_pairs || std::ssize(blocks_) < fewest_blocks - 1) {
        return false;
    }
    return std::ranges::none_of(blocks_, &Entry::is_long) || has_late_change();
}

std::vector<BlockChange> StoppingRule::changes(Series series, std::optional<bool> is_long) const {
    std::vector<BlockChange> found;
    found.reserve(blocks_.size());
    for (const Entry& block : blocks_) {
        if (block.is_long == is_long.value_or(block.is_long)) {
            found.push_back(
                {series == Series::total ? block.summary.total : block.summary.trimmed, block.first});
        }
    }
    return found;
}

bool StoppingRule::has_late_change() const {
    const Series series = criteria_.ignores_even_stalls ? criteria_.series : Series::total;
    return criteria_.usual_pairs &&
           long_blocks_differ(changes(series, false), changes(series, true), criteria_.delta_percent / 200);
}

// Trimming narrows the figure, and finds a loss sooner. It never vouches for a patch alone, since the slices
// that it drops may be the patch's doing.
bool StoppingRule::trimmed_decides(const Judgement& judgement) const {
    const Estimate& trimmed = *judgement.trimmed;
    const std::optional<Interval>& total = judgement.total.interval;
    const bool is_contradicted = total && (trimmed.change_percent < total->low_percent ||
                                           trimmed.change_percent > total->high_percent);
    if (stalls_are_uneven(judgement) || is_contradicted) {
        return false;
    }
    if (criteria_.ignores_even_stalls) {
        return true;
    }
    const Finding on_trimmed = finding_of(trimmed, criteria_.delta_percent);
    const Finding on_total = finding_of(judgement.total, criteria_.delta_percent);
    if (on_total.verdict == Verdict::inconclusive) {
        return on_trimmed == Finding{Verdict::slower};
    }
    return on_trimmed == on_total;
}

bool StoppingRule::enough(const Judgement& judgement) const {
    const auto blocks = static_cast<int>(blocks_.size());
    if (criteria_.max_blocks && blocks >= *criteria_.max_blocks) {
        return true;
    }
    const Estimate& estimate = judgement.estimate();
    if (criteria_.precision_percent && half_width_percent(estimate) > *criteria_.precision_percent) {
        return false;
    }
    const bool is_loss = judgement.verdict == Verdict::slower && !judgement.below_delta;
    const bool is_searched = pairs_ >= criteria_.least_pairs || is_loss || is_plain(estimate.change_percent);
    if (is_searched && clears_delta(estimate, criteria_.delta_percent) &&
        (is_inside(*estimate.interval, criteria_.delta_percent) || !is_barely_clear(estimate))) {
        return true;
    }
    if (criteria_.max_blocks || blocks < usual_max_blocks) {
        return false;
    }
    return blocks >= default_max_blocks || !is_likely_to_settle(judgement, blocks, criteria_.delta_percent);
}

StoppingRule rule_after(std::span<const Block> blocks, const Criteria& criteria) {
    StoppingRule rule(criteria);
    for (const Block& block : blocks) {
        rule.add(summarize_block(block.slices), block.first);
    }
    return rule;
}

bool clears_delta(const Estimate& estimate, double delta_percent) {
    return estimate.interval &&
           (is_inside(*estimate.interval, delta_percent) || estimate.interval->low_percent > delta_percent ||
            estimate.interval->high_percent < -delta_percent);
}

/// A sign test at 2.5 standard deviations.
bool stalls_are_uneven(const Judgement& judgement) {
    const double excess = judgement.patch_stalls - judgement.base_stalls;
    return excess * excess > 6.25 * (judgement.patch_stalls + judgement.base_stalls);
}

std::optional<double> block_noise_percent(std::span<const Block> blocks, Series series) {
    if (blocks.size() < 3) {
        return std::nullopt;
    }
    std::vector<BlockChange> changes;
    for (const Block& block : blocks) {
        const BlockSummary summary = summarize_block(block.slices);
        changes.push_back({series == Series::trimmed ? summary.trimmed : summary.total, block.first});
    }
    return 100 * deviation_by_leader(changes);
}

std::optional<double> resolution_percent(double noise_percent, int blocks, double level) {
    const double reach = precision_in_reach(noise_percent / 100, blocks, level);
    return std::isfinite(reach) ? std::optional(100 * reach) : std::nullopt;
}

} // namespace fuselab::bench
