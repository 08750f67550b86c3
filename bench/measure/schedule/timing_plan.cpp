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
int passes_worth_a_restart(const Test& test, const Paces& paces) {
    const double share = test.generate == 0 ? 1.5 : 0.5;
    const double seconds = share * std::clamp(paces.restart_seconds, 0.25, 10.0);
    return whole_times(std::min(seconds, paces.ceiling_seconds.value_or(seconds)), 2 * paces.pass_seconds,
                       most_pairs);
}

/// ABBA cancels drift and the cost of a switch only over an even number of pairs.
TimingPlan evened(TimingPlan plan) {
    plan.passes += plan.pairs() % 2;
    return plan;
}

TimingPlan whole_passes(TimingPlan plan, const Test& test, const Paces& paces) {
    constexpr double shortest_slice_seconds = 0.1; // a switch of process costs a GPU about 0.25 ms
    const int slices = whole_times(paces.pass_seconds, shortest_slice_seconds, most_slices_per_pass(test));
    plan.slices_per_pass = std::max(1, slices - slices % 2);
    plan.passes = passes_worth_a_restart(test, paces);
    return evened(plan);
}

TimingPlan trimmed(TimingPlan plan, const Test& test, int pairs) {
    plan.series = Series::trimmed;
    plan.slices_per_pass = most_slices_per_pass(test);
    plan.passes = divided_up(pairs, plan.slices_per_pass);
    return evened(plan);
}

bool is_affordable(const TimingPlan& plan, const Paces& paces) {
    constexpr double longest_seconds = 5;
    return 2 * plan.passes * paces.pass_seconds <=
           std::min(longest_seconds, paces.ceiling_seconds.value_or(longest_seconds));
}

/// Where starts are cheap, more and shorter blocks pay. Less so without a precision to reach, since the
/// search for stalls then wants the slices anyway. A trimmed series that is to decide alone needs the most.
int least_pairs_for(const TimingOptions& timing, const Paces& paces) {
    constexpr int usual_pairs = 32;
    if (!paces.starts_together || timing.series) {
        return usual_pairs;
    }
    return timing.precision_percent ? fewest_pairs_to_trim : 2 * fewest_pairs_to_trim;
}

TimingPlan usual_block(const Test& test, Schedule schedule, const TimingOptions& timing, const Paces& paces) {
    TimingPlan plan{.schedule = schedule, .warm_ups = warm_ups_needed(paces.on_gpu)};
    if (schedule == Schedule::launch) {
        plan.passes = test.benchmark.empty() ? passes_worth_a_restart(test, paces) : 1;
        return plan;
    }
    if (paces.on_gpu && paces.differ_plainly && !timing.series && !timing.precision_percent) {
        Paces brief = paces; // four short blocks will decide it
        brief.restart_seconds = 0;
        return whole_passes(plan, test, brief);
    }
    // Stalls are trimmed wherever enough pairs are cheap: a prompt on a GPU has them too, from its host.
    // Decoding on a GPU is steady within a start, so there short blocks pay.
    const std::optional<Series> series = timing.series;
    const int least_pairs = least_pairs_for(timing, paces);
    const TimingPlan shortest = trimmed(plan, test, least_pairs);
    const bool is_steady = paces.on_gpu && test.generate > 0;
    if (series == Series::total || (!series && (is_steady || !is_affordable(shortest, paces)))) {
        return whole_passes(plan, test, paces);
    }
    const double slice_seconds = std::max(paces.pass_seconds / shortest.slices_per_pass, 1e-6);
    const int best_pairs =
        std::min(most_pairs, pairs_per_block(std::max(paces.restart_seconds, 1e-6), slice_seconds));
    const int worthwhile_pairs = test.generate == 0 ? passes_worth_a_restart(test, paces) : 0;
    const TimingPlan best = trimmed(plan, test, std::max({least_pairs, best_pairs, worthwhile_pairs}));
    return is_affordable(best, paces) ? best : shortest;
}

/// A stall that comes once in N passes by chance shows within 3.5 N, 97 times of 100. One that comes at a
/// process's Nth pass needs a process that lives so long. Slow tests get what time allows.
TimingPlan with_stall_search(TimingPlan plan, const Test& test, const TimingOptions& timing,
                             const Paces& paces) {
    constexpr int rarest_prompts = 100;
    constexpr int rarest_tokens = 256;
    constexpr double long_block_seconds = 6;
    constexpr double search_seconds = 15;
    const auto passes_within = [&](double seconds, double ceilings, int most) {
        const double allowed = paces.ceiling_seconds ? ceilings * *paces.ceiling_seconds : seconds;
        return whole_times(std::min(seconds, allowed), 2 * paces.pass_seconds, most);
    };
    const bool has_prompt = test.prompt > 0;
    const int lifetime = has_prompt ? rarest_prompts : divided_up(2 * rarest_tokens, test.generate);
    const int exposure =
        has_prompt ? rarest_prompts * 7 / 2 : divided_up(rarest_tokens * 7 / 2, test.generate);
    plan.least_passes = passes_within(search_seconds, 6, exposure);
    const int long_passes = passes_within(long_block_seconds, 3, lifetime);
    if (has_prompt && plan.series == Series::trimmed && paces.starts_together && !timing.series &&
        !timing.precision_percent) {
        // A quiet GPU settles a prompt in about six blocks, so the search is shared out to end with the
        // sixth.
        plan.passes =
            std::clamp(divided_up(plan.least_passes - long_passes, 5), fewest_pairs_to_trim, most_pairs);
        plan = evened(plan);
    }
    if (plan.passes < lifetime) {
        TimingPlan longer = plan;
        longer.passes = std::max(long_passes, std::min(2 * plan.passes, lifetime));
        plan.long_passes = plan.schedule == Schedule::resident ? evened(longer).passes : longer.passes;
    }
    return plan;
}

} // namespace

/// llama.cpp captures a CUDA graph in its second evaluation.
int warm_ups_needed(bool on_gpu) {
    return on_gpu ? 2 : 1;
}

TimingPlan plan_timing(const Test& test, Schedule schedule, const TimingOptions& timing, const Paces& paces) {
    const TimingPlan plan = usual_block(test, schedule, timing, paces);
    return test.benchmark.empty() ? with_stall_search(plan, test, timing, paces) : plan;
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
