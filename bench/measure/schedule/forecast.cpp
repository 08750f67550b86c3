#include "bench/measure/schedule/forecast.hpp"

#include "bench/measure/schedule/group.hpp"
#include "bench/measure/stats/stopping_rule.hpp"

#include <algorithm>
#include <cmath>

namespace fuselab::bench {
namespace {

/// Round figures for a middling card and a desktop processor. Decoding reads the whole model for each token.
struct Guess {
    double read_bytes_per_second;
    double prompt_advantage; // tokens of a prompt for the price of one decoded
    double start_seconds;
};

constexpr Guess gpu_guess{600e9, 30, 1};
constexpr Guess cpu_guess{20e9, 4, 0.1};
constexpr double load_bytes_per_second = 3e9;
constexpr double command_seconds = 1;
constexpr int preparing_starts = 3; // the pilot, the census and the checks each cost about a block

/// Until the rule first gives an interval, to arms that never differ.
int blocks_until_bounded(const Criteria& criteria, int most) {
    StoppingRule rule(criteria);
    int blocks = 0;
    while (blocks < most && !rule.judgement().estimate().interval) {
        rule.add({}, blocks % 2 == 0 ? Side::base : Side::patch);
        ++blocks;
    }
    return blocks;
}

CellForecast forecast_cell(const Cell& cell, std::size_t sharers, const TimingOptions& timing,
                           const Knowledge& knowledge) {
    const bool on_gpu = knowledge.on_gpu(cell);
    const Guess& guess = on_gpu ? gpu_guess : cpu_guess;
    const double bytes = knowledge.model_bytes(cell);
    const double token_seconds = bytes / guess.read_bytes_per_second;
    const double prompt_token_seconds = token_seconds / guess.prompt_advantage;
    const bool is_command = !cell.test.benchmark.empty();
    const double guessed = is_command
                               ? command_seconds
                               : cell.test.generate * token_seconds + cell.test.prompt * prompt_token_seconds;
    const std::optional<double> measured = knowledge.measured_pass_seconds(cell);
    const Paces paces{.pass_seconds = measured.value_or(guessed),
                      .restart_seconds = guess.start_seconds + bytes / load_bytes_per_second +
                                         2 * cell.depth() * prompt_token_seconds,
                      .on_gpu = on_gpu};
    const Schedule schedule = is_command ? Schedule::launch : timing.schedule.value_or(Schedule::resident);
    const TimingPlan plan = plan_timing(cell.test, schedule, timing, paces);
    const double warm_up_passes = cell.test.prompt > 0 || is_command ? plan.warm_ups : 0;
    return {2 * (plan.passes + warm_up_passes) * paces.pass_seconds +
                paces.restart_seconds / static_cast<double>(sharers),
            measured.has_value(), 2 * std::max(plan.long_passes - plan.passes, 0) * paces.pass_seconds};
}

} // namespace

Forecast forecast(const Run& run, const TimingOptions& timing, const Knowledge& knowledge) {
    Forecast result{.cells = std::vector<CellForecast>(run.cells.size())};
    if (!timing.skipped) {
        result.most_blocks = timing.max_blocks.value_or(default_max_blocks);
        result.fewest_blocks = blocks_until_bounded({.alpha = timing.alpha,
                                                     .planned_cells = static_cast<int>(run.cells.size()),
                                                     .precision_percent = timing.precision_percent},
                                                    result.most_blocks);
    }
    double round_seconds = 0;
    double search_seconds = 0;
    for (const Group& group : group_cells(run, timing, {.model_file = std::identity()})) {
        for (const std::size_t index : group.cells) {
            result.cells[index] = forecast_cell(run.cells[index], group.cells.size(), timing, knowledge);
            round_seconds += result.cells[index].block_seconds;
            search_seconds += result.cells[index].search_seconds;
        }
    }
    const auto seconds_for = [&](int blocks) {
        const double search = blocks >= fewest_blocks ? search_seconds : 0;
        return std::min((preparing_starts + blocks) * round_seconds + search,
                        timing.limit_seconds.value_or(INFINITY));
    };
    result.shortest_seconds = seconds_for(result.fewest_blocks);
    result.longest_seconds = seconds_for(result.most_blocks);
    return result;
}

} // namespace fuselab::bench
