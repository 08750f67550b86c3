#include "bench/store/results.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace fuselab::bench {
namespace {

constexpr std::string_view matches_filter = R"(
    (?1 = '' OR instr(lower(gpu), lower(?1)))
AND (?2 = '' OR instr(lower(base_arm), lower(?2)) OR instr(lower(patch_arm), lower(?2))
             OR instr(base_commit, lower(?2)) = 1 OR instr(patch_commit, lower(?2)) = 1)
AND (?3 = '' OR instr(lower(model), lower(?3)))
AND (?4 = '' OR instr(lower(test), lower(?4)))
AND (?5 = '' OR instr(lower(title), lower(?5)))
AND started >= ?6
AND (?7 = '' OR run_verdict = ?7)
AND (?8 = '' OR patch_arm IN (?8, 'git:' || ?8)))";

/// `runs` is a JSON list of ids, or "null" for all.
void for_matches(Database& database, std::string_view columns, const ResultFilter& filter,
                 const std::string& runs, const std::function<void(Row&)>& take) {
    const std::string_view among =
        runs == "null" ? "?9 = 'null'" : "run IN (SELECT value FROM json_each(?9))";
    database.for_each(
        fmt::format("SELECT {} FROM results WHERE {} AND {} ORDER BY started DESC, run DESC, cell", columns,
                    matches_filter, among),
        {filter.gpu, filter.arm, filter.model, filter.test, filter.title, filter.since,
         filter.verdict ? name_of(*filter.verdict) : "", filter.branch, runs},
        take);
}

std::optional<Speed> read_speed(Row& row) {
    const std::string verdict = row.text();
    if (verdict.empty()) {
        return std::nullopt;
    }
    Speed speed{
        named<Verdict>(verdict, "verdict"), row.integer() != 0, {row.real(), row.real()}, {row.real()}};
    if (const std::optional<double> low = row.maybe_real()) {
        speed.estimate.interval = {*low, row.real()};
    }
    return speed;
}

} // namespace

std::vector<RunOnGpu> find_runs(Database& database, const ResultFilter& filter) {
    std::vector<RunOnGpu> runs;
    for_matches(database, "run, gpu", filter, "null", [&](Row& row) {
        RunOnGpu found{row.integer(), row.text()};
        for (auto earlier = runs.rbegin(); earlier != runs.rend() && earlier->run == found.run; ++earlier) {
            if (earlier->gpu == found.gpu) {
                return;
            }
        }
        runs.push_back(std::move(found));
    });
    return runs;
}

std::vector<std::int64_t> ids_of(std::span<const RunOnGpu> runs) {
    std::vector<std::int64_t> ids;
    for (const RunOnGpu& found : runs) {
        if (ids.empty() || ids.back() != found.run) {
            ids.push_back(found.run);
        }
    }
    return ids;
}

std::vector<Result> list_results(Database& database, std::span<const std::int64_t> runs,
                                 const ResultFilter& filter) {
    constexpr std::string_view columns =
        "run, cell, started, title, host, gpu, base_arm, patch_arm, base_commit, patch_commit, "
        "base_environment, "
        "patch_environment, model, test, unit, devices, tensor_split, settings, status, run_verdict, "
        "finished, "
        "delta_percent, rounds, verdict, below_delta, base, patch, change_percent, low_percent, high_percent";
    std::vector<Result> results;
    for_matches(database, columns, filter, fmt::format("[{}]", fmt::join(runs, ",")), [&](Row& row) {
        results.push_back({.run = row.integer(),
                           .cell = static_cast<int>(row.integer()),
                           .started = row.text(),
                           .title = row.text(),
                           .host = row.text(),
                           .gpu = row.text(),
                           .arms = {row.text(), row.text()},
                           .commits = {row.text(), row.text()},
                           .environments = {row.text(), row.text()},
                           .model = row.text(),
                           .test = row.text(),
                           .unit = row.text(),
                           .devices = row.text(),
                           .tensor_split = row.text(),
                           .settings = row.text(),
                           .status = named<Status>(row.text(), "status"),
                           .run_verdict = named<Verdict>(row.text(), "verdict"),
                           .finished = row.integer() != 0,
                           .delta_percent = row.real(),
                           .rounds = static_cast<int>(row.integer()),
                           .speed = read_speed(row)});
        results.back().patch_verdict = results.back().run_verdict;
    });
    return results;
}

} // namespace fuselab::bench
