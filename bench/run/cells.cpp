#include "bench/run/cells.hpp"

#include "bench/arms/drivers/drivers.hpp"
#include "bench/checks/serving.hpp"
#include "bench/config/values.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

void add_new(std::vector<std::string>& names, const Outcome<std::vector<std::string>>& listed) {
    for (const std::string& name : listed ? *listed : std::vector<std::string>()) {
        if (std::ranges::count(names, name) == 0) {
            names.push_back(name);
        }
    }
}

bool all_built(const std::vector<Arm>& arms) {
    return std::ranges::none_of(arms, [](const Arm& arm) { return arm.build_failure.has_value(); });
}

/// Those of any arm: one that lacks a benchmark fails that cell alone.
std::vector<std::string> benchmarks_of(const std::vector<Arm>& arms) {
    std::vector<std::string> names;
    for (const Arm& arm : arms) {
        add_new(names, list_benchmarks(arm));
    }
    if (names.empty() && all_built(arms)) {
        throw Error(ErrorKind::bad_input, fmt::format("{} lists no benchmark", arms.front().text),
                    "check that it is a Google Benchmark program, and its --benchmark_filter");
    }
    return names.empty() ? std::vector<std::string>{"benchmarks"} : names;
}

/// For each device, the cases that any arm times there.
std::vector<Cell> operator_cells(const RunRequest& request, const Lineup& lineup) {
    constexpr double patience_seconds = 3600;
    const auto devices = request.matrix.sweeps.find(setting::devices.key);
    std::vector<Settings> choices(devices == request.matrix.sweeps.end() ? 1 : 0);
    for (const Value& device : choices.empty() ? devices->second : std::vector<Value>()) {
        choices.push_back({{setting::devices.key, device}});
    }
    std::vector<Cell> cells;
    for (const Settings& settings : choices) {
        std::vector<std::string> names;
        for (const Arm& arm : lineup.arms) {
            for (const std::string& op : request.checks.ops) {
                add_new(names,
                        list_operator_cases(arm, {.settings = settings, .timeout_seconds = patience_seconds},
                                            op, request.timed_cases));
            }
        }
        if (names.empty() && all_built(lineup.arms)) {
            throw Error(ErrorKind::bad_input, "test-backend-ops times no case of these operators",
                        "see `test-backend-ops perf`; on the CPU it needs --device CPU");
        }
        for (Cell& cell : cells_of(names.empty() ? request.checks.ops : names, lineup.pairs)) {
            cell.id = static_cast<int>(cells.size()) + 1;
            cell.settings = settings;
            cells.push_back(std::move(cell));
        }
    }
    return cells;
}

/// A worker of the user's own may take anything for a model. The engine and llama.cpp need a file.
void require_model_files(const Matrix& matrix, const std::vector<Arm>& arms) {
    if (std::ranges::count(arms, Family::other, &Arm::family) == std::ssize(arms)) {
        return;
    }
    for (const std::string& model : matrix.all_models()) {
        if (std::error_code ignored;
            !is_synthetic(model) && !std::filesystem::exists(expand_home(model), ignored)) {
            throw Error(ErrorKind::bad_input, fmt::format("there is no model file '{}'", model),
                        "give a GGUF file, or a name such as synth:small:q4_0");
        }
    }
}

std::vector<Cell> timed_cells(const RunRequest& request, const Lineup& lineup) {
    switch (lineup.arms.front().driver) {
    case Driver::command:
        return cells_of(std::vector<std::string>{"command"}, lineup.pairs);
    case Driver::gbench:
        return cells_of(benchmarks_of(lineup.arms), lineup.pairs);
    case Driver::operators:
        return operator_cells(request, lineup);
    default:
        // Over ssh they may be on the other machine alone.
        if (std::ranges::count(request.fleet.destinations, Transport::ssh, &Destination::transport) == 0) {
            require_model_files(request.matrix, lineup.arms);
        }
        return cells_of(request.matrix, lineup.pairs);
    }
}

/// This machine's cores say nothing of another's, so each job pins the threads for its own.
void leave_threads_to_jobs(std::vector<Cell>& cells, const RunRequest& request) {
    const auto is_remote = [](const Destination& place) { return place.transport != Transport::local; };
    if (!request.matrix.sweeps.contains(setting::threads.key) &&
        std::ranges::any_of(request.fleet.destinations, is_remote)) {
        std::ranges::for_each(cells, [](Cell& cell) { cell.settings.erase(setting::threads.key); });
    }
}

} // namespace

std::vector<Cell> cells_for(const RunRequest& request, const Lineup& lineup) {
    std::vector<Cell> cells = timed_cells(request, lineup);
    std::ranges::move(served_cells(cells, lineup.arms, request.checks), std::back_inserter(cells));
    leave_threads_to_jobs(cells, request);
    return cells;
}

} // namespace fuselab::bench
