#include "bench/measure/schedule/timing_plan.hpp"

#include "bench/measure/stats/block_summary.hpp"
#include "engine/base/strings.hpp"

#include <algorithm>
#include <cmath>

namespace fuselab::bench {
namespace {

constexpr int tokens_per_slice = 16;
constexpr int most_pairs = 64;

int divided_up(int count, int size) {
    return (count + size - 1) / size;
}

int most_slices_per_pass(const Test& test) {
    return test.prompt > 0 ? 1 : std::max(1, divided_up(test.generate, tokens_per_slice));
}

int whole_times(double amount, double each, int most) {
    return static_cast<int>(
        std::clamp(std::floor(amount / std::max(each, 1e-9)), 1.0, static_cast<double>(most)));
}

/// Each start of a process has an offset that more slices do not remove. On an H100 that offset is nearly all
/// of decoding's noise, so decoding gets less time than a restart takes. A prompt's noise is in its slices,
/// so it gets more.
int passes_worth_a_restart(const Test& test, const Costs& costs) {
    const double share = test.generate == 0 ? 1.5 : 0.5;
    const double seconds = share * std::clamp(costs.restart_seconds, 0.25, 10.0);
    return whole_times(std::min(seconds, costs.ceiling_seconds.value_or(seconds)), 2 * costs.pass_seconds,
                       most_pairs);
}

/// ABBA cancels drift and the cost of a switch only over an even number of pairs.
TimingPlan evened(TimingPlan plan) {
    plan.passes += plan.pairs() % 2;
    return plan;
}

TimingPlan whole_passes(TimingPlan plan, const Test& test, const Costs& costs) {
    constexpr double shortest_slice_seconds = 0.1; // a switch of process costs a GPU about 0.25 ms
    const int slices = whole_times(costs.pass_seconds, shortest_slice_seconds, most_slices_per_pass(test));
    plan.slices_per_pass = std::max(1, slices - slices % 2);
    plan.passes = passes_worth_a_restart(test, costs);
    return evened(plan);
}

TimingPlan trimmed(TimingPlan plan, const Test& test, int pairs) {
    plan.series = Series::trimmed;
    plan.slices_per_pass = most_slices_per_pass(test);
    plan.passes = divided_up(pairs, plan.slices_per_pass);
    return evened(plan);
}

bool is_affordable(const TimingPlan& plan, const Costs& costs) {
    constexpr double longest_seconds = 5;
    return 2 * plan.passes * costs.pass_seconds <=
           std::min(longest_seconds, costs.ceiling_seconds.value_or(longest_seconds));
}

} // namespace

/// llama.cpp captures a CUDA graph in its second evaluation.
int warm_ups_needed(bool on_gpu) {
    return on_gpu ? 2 : 1;
}

TimingPlan plan_timing(const Test& test, Schedule schedule, std::optional<Series> series,
                       const Costs& costs) {
    TimingPlan plan{.schedule = schedule, .warm_ups = warm_ups_needed(costs.on_gpu)};
    if (schedule == Schedule::launch) {
        plan.passes = test.benchmark.empty() ? passes_worth_a_restart(test, costs) : 1;
        return plan;
    }
    // Stalls are trimmed wherever 32 pairs are cheap: a prompt on a GPU has them too, from its host. Decoding
    // on a GPU is steady within a start, so there short blocks pay.
    const TimingPlan shortest = trimmed(plan, test, fewest_pairs_to_trim);
    const bool is_steady = costs.on_gpu && test.generate > 0;
    if (series == Series::total || (!series && (is_steady || !is_affordable(shortest, costs)))) {
        return whole_passes(plan, test, costs);
    }
    const double slice_seconds = std::max(costs.pass_seconds / shortest.slices_per_pass, 1e-6);
    const int best_pairs =
        std::min(most_pairs, pairs_per_block(std::max(costs.restart_seconds, 1e-6), slice_seconds));
    const int worthwhile_pairs = test.generate == 0 ? passes_worth_a_restart(test, costs) : 0;
    const TimingPlan best = trimmed(plan, test, std::max(best_pairs, worthwhile_pairs));
    return is_affordable(best, costs) ? best : shortest;
}

Work whole_work(const Cell& cell) {
    return {.test = cell.test,
            .position = cell.depth(),
            .seed = 1 + cell.blocks.size(),
            .context = cell.context()};
}

std::vector<Work> next_slices(const Cell& cell, const TimingPlan& plan) {
    const auto boundary = [&](std::int64_t slice) {
        return static_cast<int>(slice * cell.test.generate / plan.slices_per_pass);
    };
    std::vector<Work> slices;
    for (int pass = 0; pass < plan.passes; ++pass) {
        for (int slice = 0; slice < plan.slices_per_pass; ++slice) {
            Work& work = slices.emplace_back(whole_work(cell));
            work.seed = 1 + cell.blocks.size() * plan.passes + pass;
            work.position += boundary(slice);
            work.test.generate = boundary(slice + 1) - boundary(slice);
        }
    }
    return slices;
}

} // namespace fuselab::bench
