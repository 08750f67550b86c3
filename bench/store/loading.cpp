#include "bench/store/json_columns.hpp"
#include "bench/store/store.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

std::optional<ScheduleChoice> schedule_in(const std::string& text) {
    const std::size_t colon = text.find(": ");
    if (colon == std::string::npos) {
        return std::nullopt;
    }
    return ScheduleChoice{named<Schedule>(text.substr(0, colon), "schedule"), text.substr(colon + 2)};
}

Side side_named(const std::string& name) {
    return name == name_of(Side::base) ? Side::base : Side::patch;
}

/// Rows of `table` that belong to the run, in the order of its key.
void for_rows(Database& database, const Run& run, std::string_view columns, std::string_view table,
              std::string_view order, const std::function<void(Row&)>& take) {
    database.for_each(fmt::format("SELECT {} FROM {} WHERE run = ? ORDER BY {}", columns, table, order),
                      {run.id}, take);
}

Cell& cell_of(Run& run, Row& row) {
    return run.cells.at(row.integer() - 1);
}

std::size_t arm_of(const Run& run, Row& row) {
    const auto index = static_cast<std::size_t>(row.integer());
    if (index >= run.arms.size()) {
        throw std::out_of_range("an arm is missing");
    }
    return index;
}

void read_header(Database& database, Run& run) {
    database.for_each(
        "SELECT started, title, command_line, machine, delta_percent, alpha, timing_asked, finished, "
        "seconds, warnings, settings, folder, premises, files_by_host, closing_warnings, rules "
        "FROM runs WHERE id = ?",
        {run.id}, [&](Row& row) {
            run.started = row.text();
            run.title = row.text();
            from_column(row.text(), run.command_line);
            from_column(row.text(), run.machine);
            run.delta_percent = row.real();
            run.alpha = row.real();
            run.timing_asked = row.integer() != 0;
            run.finished = row.integer() != 0;
            run.seconds = row.real();
            from_column(row.text(), run.warnings);
            from_column(row.text(), run.origin.settings);
            run.origin.folder = row.text();
            from_column(row.text(), run.origin.inputs);
            from_column(row.text(), run.origin.files_by_host);
            run.closing_warnings = std::min(static_cast<std::size_t>(row.integer()), run.warnings.size());
            run.rules = named<Rules>(row.text(), "rules");
        });
}

void read_arms(Database& database, Run& run) {
    constexpr auto columns =
        "text, family, driver, wrapper, command, environment, folder, facts, files, build_failure";
    for_rows(database, run, columns, "arms", "arm", [&](Row& row) {
        Arm& arm = run.arms.emplace_back();
        arm.text = row.text();
        arm.family = named<Family>(row.text(), "family");
        arm.driver = named<Driver>(row.text(), "driver");
        from_column(row.text(), arm.wrapper);
        from_column(row.text(), arm.command);
        from_column(row.text(), arm.environment);
        arm.folder = row.text();
        from_column(row.text(), arm.facts);
        from_column(row.text(), arm.files);
        from_column(row.text(), arm.build_failure);
    });
}

void read_cells(Database& database, Run& run) {
    constexpr auto columns =
        "cell, base_arm, patch_arm, model, prompt, generate, benchmark, settings, base_loaded, "
        "patch_loaded, schedule, why_no_census, why_not_timed, base_failure, patch_failure, "
        "is_control, plan, checked, place, host, base_costs, patch_costs";
    for_rows(database, run, columns, "cells", "cell", [&](Row& row) {
        Cell& cell = run.cells.emplace_back();
        cell.id = static_cast<int>(row.integer());
        cell.arms = {arm_of(run, row), arm_of(run, row)};
        cell.model = row.text();
        cell.test = {static_cast<int>(row.integer()), static_cast<int>(row.integer()), row.text()};
        from_column(row.text(), cell.settings);
        from_column(row.text(), cell.loaded.base);
        from_column(row.text(), cell.loaded.patch);
        cell.schedule = schedule_in(row.text());
        cell.why_no_census = row.text();
        cell.why_not_timed = row.text();
        from_column(row.text(), cell.failures.base);
        from_column(row.text(), cell.failures.patch);
        cell.is_control = row.integer() != 0;
        from_column(row.text(), cell.plan);
        cell.checked = row.integer() != 0;
        cell.place = row.text();
        cell.host = row.text();
        from_column(row.text(), cell.costs.base);
        from_column(row.text(), cell.costs.patch);
    });
}

void read_blocks(Database& database, Run& run) {
    for_rows(database, run, "cell, first_arm, work", "blocks", "cell, block", [&](Row& row) {
        Cell& cell = cell_of(run, row);
        cell.blocks.push_back({.first = side_named(row.text()), .work = row.real()});
    });
    for_rows(database, run, "cell, block, base_seconds, patch_seconds", "slices", "cell, block, slice",
             [&](Row& row) {
                 Cell& cell = cell_of(run, row);
                 Block& block = cell.blocks.at(row.integer() - 1);
                 block.slices.push_back({row.real(), row.real()});
             });
}

void read_conditions(Database& database, Run& run) {
    constexpr auto columns =
        "cell, block, uuid, gpu, driver, clock_mhz, memory_clock_mhz, temperature_celsius, "
        "power_watts, joules, seconds, throttles, foreign_processes";
    for_rows(database, run, columns, "conditions", "cell, block, position", [&](Row& row) {
        Cell& cell = cell_of(run, row);
        Block& block = cell.blocks.at(row.integer() - 1);
        Conditions& card = block.conditions.emplace_back(
            Conditions{row.text(), row.text(), row.text(), row.maybe_real(), row.maybe_real(),
                       row.maybe_real(), row.maybe_real(), row.maybe_real(), row.real()});
        if (const std::string text = row.text(); !text.empty()) {
            std::vector<std::string> names;
            from_column(text, names);
            card.throttles.emplace();
            for (const std::string& name : names) {
                card.throttles->insert(named<Throttle>(name, "throttle"));
            }
        }
        if (const std::string text = row.text(); !text.empty()) {
            from_column(text, card.foreign_processes.emplace());
        }
    });
}

void read_judgements(Database& database, Run& run) {
    constexpr auto columns = "cell, verdict, below_delta, settled, decided_by, base_stalls, patch_stalls, "
                             "too_steady, long_blocks_only";
    for_rows(database, run, columns, "judgements", "cell", [&](Row& row) {
        Judgement& judgement = cell_of(run, row).judgement.emplace();
        judgement.verdict = named<Verdict>(row.text(), "verdict");
        judgement.below_delta = row.integer() != 0;
        judgement.settled = row.integer() != 0;
        judgement.decided_by = named<Series>(row.text(), "series");
        judgement.base_stalls = static_cast<int>(row.integer());
        judgement.patch_stalls = static_cast<int>(row.integer());
        judgement.too_steady = row.integer() != 0;
        judgement.long_blocks_only = row.integer() != 0;
    });
    for_rows(database, run, "cell, series, change_percent, low_percent, high_percent", "estimates", "cell",
             [&](Row& row) {
                 Judgement& judgement = cell_of(run, row).judgement.value();
                 const bool is_total = named<Series>(row.text(), "series") == Series::total;
                 Estimate& estimate = is_total ? judgement.total : judgement.trimmed.emplace();
                 estimate.change_percent = row.real();
                 if (const std::optional<double> low = row.maybe_real()) {
                     estimate.interval = {*low, row.real()};
                 }
             });
}

void read_censuses(Database& database, Run& run) {
    for_rows(
        database, run, "cell, side, source, steps, matches_own_counts", "censuses", "cell", [&](Row& row) {
            Cell& cell = cell_of(run, row);
            Census& census = (cell.census ? *cell.census : cell.census.emplace())[side_named(row.text())];
            census.source = row.text();
            census.steps = row.integer();
            if (const std::optional<std::int64_t> matches = row.maybe_integer()) {
                census.matches_own_counts = *matches != 0;
            }
        });
    for_rows(database, run, "cell, side, kernel, count, nanoseconds", "launches", "cell", [&](Row& row) {
        Cell& cell = cell_of(run, row);
        Census& census = cell.census.value()[side_named(row.text())];
        const std::string kernel = row.text();
        census.launches[kernel] = row.integer();
        if (const std::optional<std::int64_t> nanoseconds = row.maybe_integer()) {
            census.times[kernel] = *nanoseconds;
        }
    });
}

void read_findings(Database& database, Run& run) {
    for_rows(database, run, "cell, name, status, first_difference, summary, figures", "checks", "position",
             [&](Row& row) {
                 Check& check = run.checks.emplace_back();
                 check.cell = cell_of(run, row).id;
                 check.kind = named<CheckKind>(row.text(), "check");
                 check.status = named<CheckStatus>(row.text(), "status");
                 check.first_difference = row.maybe_integer();
                 check.summary = row.text();
                 from_column(row.text(), check.figures);
             });
    for_rows(database, run, "patch_arm, text, status, detail", "expectations", "position", [&](Row& row) {
        run.expectations.push_back(
            {arm_of(run, row), row.text(), named<ExpectationStatus>(row.text(), "status"), row.text()});
    });
}

std::int64_t existing_run(Database& database, std::optional<std::int64_t> id) {
    const std::string file = database.file().string();
    const std::optional<std::int64_t> last = database.integer("SELECT max(id) FROM runs");
    if (!last) {
        throw Error(ErrorKind::bad_input, fmt::format("there is no run in {}", file),
                    "make one with fuselab run");
    }
    if (id && !database.integer("SELECT id FROM runs WHERE id = ?", {*id})) {
        throw Error(ErrorKind::bad_input, fmt::format("there is no run {} in {}", *id, file),
                    fmt::format("its last run is {}", *last));
    }
    return id.value_or(*last);
}

} // namespace

Run Store::load(std::optional<std::int64_t> id) {
    Run run;
    database_.transaction(Database::Access::read, [&] {
        run.id = existing_run(database_, id);
        try {
            for (const auto read : {read_header, read_arms, read_cells, read_blocks, read_conditions,
                                    read_judgements, read_censuses, read_findings}) {
                read(database_, run);
            }
        } catch (const std::exception& error) {
            throw Error(ErrorKind::bad_input, fmt::format("run {} in {} is damaged: {}", run.id,
                                                          database_.file().string(), error.what()));
        }
    });
    return run;
}

} // namespace fuselab::bench
