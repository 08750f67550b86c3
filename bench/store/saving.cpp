#include "bench/store/json_columns.hpp"
#include "bench/store/schema.hpp"
#include "bench/store/store.hpp"
#include "bench/system/files.hpp"

#include <numeric>
#include <set>

namespace fuselab::bench {
namespace {

std::filesystem::path with_its_folder(const std::filesystem::path& file) {
    try {
        make_folders(file.parent_path());
    } catch (const Error& error) {
        throw Error(ErrorKind::bad_input, error.what(), "choose another database with --db");
    }
    return file;
}

std::int64_t insert_run(Database& database, const Run& run) {
    database.execute("INSERT INTO runs (started, title, command_line, machine, delta_percent, alpha, "
                     "timing_asked, folder, premises) "
                     "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                     {run.started, run.title, to_column(run.command_line), to_column(run.machine),
                      run.delta_percent, run.alpha, run.timing_asked, run.origin.folder,
                      to_column(run.origin.inputs)});
    return *database.integer("SELECT last_insert_rowid()");
}

void update_run(Database& database, const Run& run) {
    database.execute("UPDATE runs SET finished = ?, seconds = ?, verdict = ?, warnings = ?, settings = ?, "
                     "files_by_host = ?, closing_warnings = ?, rules = ? WHERE id = ?",
                     {run.finished, run.seconds, name_of(verdict_of(run)), to_column(run.warnings),
                      to_column(run.origin.settings), to_column(run.origin.files_by_host),
                      run.closing_warnings, name_of(run.rules), run.id});
}

void write_arm(Database& database, const Run& run, std::size_t index) {
    const Arm& arm = run.arms.at(index);
    database.execute("REPLACE INTO arms VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                     {run.id, index, arm.text, name_of(arm.family), name_of(arm.driver),
                      to_column(arm.wrapper), to_column(arm.command), to_column(arm.environment), arm.folder,
                      to_column(arm.facts), to_column(arm.files), to_column(arm.build_failure)});
}

void write_cell(Database& database, std::int64_t run, const Cell& cell) {
    database.execute("REPLACE INTO cells VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
                     "?, ?, ?, ?, ?)",
                     {run,
                      cell.id,
                      cell.arms.base,
                      cell.arms.patch,
                      cell.model,
                      cell.test.name(),
                      cell.test.prompt,
                      cell.test.generate,
                      cell.test.benchmark,
                      to_column(cell.settings),
                      to_column(cell.loaded.base),
                      to_column(cell.loaded.patch),
                      cell.schedule ? cell.schedule->text() : "",
                      cell.why_no_census,
                      cell.why_not_timed,
                      name_of(cell.status()),
                      to_column(cell.failures.base),
                      to_column(cell.failures.patch),
                      cell.is_control,
                      to_column(cell.plan),
                      cell.checked,
                      cell.place,
                      cell.host,
                      to_column(cell.costs.base),
                      to_column(cell.costs.patch)});
}

/// A census never changes once it is taken.
void write_census(Database& database, std::int64_t run, const Cell& cell) {
    if (!cell.census ||
        database.integer("SELECT 1 FROM censuses WHERE run = ? AND cell = ?", {run, cell.id})) {
        return;
    }
    for (const Side side : both_sides) {
        const Census& census = (*cell.census)[side];
        database.execute(
            "INSERT INTO censuses VALUES (?, ?, ?, ?, ?, ?)",
            {run, cell.id, name_of(side), census.source, census.steps, census.matches_own_counts});
        for (const auto& [kernel, count] : census.launches) {
            const auto nanoseconds =
                census.times.contains(kernel) ? std::optional(census.times.at(kernel)) : std::nullopt;
            database.execute("INSERT INTO launches VALUES (?, ?, ?, ?, ?, ?)",
                             {run, cell.id, name_of(side), kernel, count, nanoseconds});
        }
    }
}

void write_check(Database& database, const Run& run, std::size_t position) {
    const Check& check = run.checks.at(position);
    database.execute("REPLACE INTO checks VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                     {run.id, position, check.cell, name_of(check.kind), name_of(check.status),
                      check.first_difference, check.summary, to_column(check.figures)});
}

void write_expectations(Database& database, const Run& run) {
    for (std::size_t position = 0; const ExpectationResult& result : run.expectations) {
        database.execute(
            "REPLACE INTO expectations VALUES (?, ?, ?, ?, ?, ?)",
            {run.id, position++, result.patch_arm, result.text, name_of(result.status), result.detail});
    }
}

void write_conditions(Database& database, std::int64_t run, const Cell& cell, std::size_t number) {
    for (std::size_t position = 0; const Conditions& card : cell.blocks[number - 1].conditions) {
        std::optional<std::string> throttles;
        if (card.throttles) {
            std::vector<std::string> names;
            for (const Throttle throttle : *card.throttles) {
                names.emplace_back(name_of(throttle));
            }
            throttles = to_column(names);
        }
        const auto foreign =
            card.foreign_processes ? std::optional(to_column(*card.foreign_processes)) : std::nullopt;
        database.execute("INSERT INTO conditions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                         {run, cell.id, number, position++, card.uuid, card.gpu, card.driver, card.clock_mhz,
                          card.memory_clock_mhz, card.temperature_celsius, card.power_watts, card.joules,
                          card.seconds, throttles, foreign});
    }
}

void write_block(Database& database, std::int64_t run, const Cell& cell, std::size_t number) {
    const Block& block = cell.blocks[number - 1];
    write_conditions(database, run, cell, number);
    SlicePair sum;
    for (std::size_t index = 1; const SlicePair& slice : block.slices) {
        database.execute("INSERT INTO slices VALUES (?, ?, ?, ?, ?, ?)",
                         {run, cell.id, number, index++, slice.base, slice.patch});
        sum = {sum.base + slice.base, sum.patch + slice.patch};
    }
    database.execute(
        "INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?)",
        {run, cell.id, number, name_of(block.first), block.work, 100 * (sum.base / sum.patch - 1)});
}

void write_judgement(Database& database, std::int64_t run, const Cell& cell) {
    const Judgement& judgement = *cell.judgement;
    const Both<double> figures = cell.figures();
    database.execute("REPLACE INTO judgements VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                     {run, cell.id, name_of(judgement.verdict), judgement.below_delta, judgement.settled,
                      name_of(judgement.decided_by), judgement.base_stalls, judgement.patch_stalls,
                      judgement.too_steady, figures.base, figures.patch, judgement.long_blocks_only});
    const auto write_estimate = [&](Series series, const Estimate& estimate) {
        const std::optional<Interval>& interval = estimate.interval;
        database.execute("REPLACE INTO estimates VALUES (?, ?, ?, ?, ?, ?)",
                         {run, cell.id, name_of(series), estimate.change_percent,
                          interval ? std::optional(interval->low_percent) : std::nullopt,
                          interval ? std::optional(interval->high_percent) : std::nullopt});
    };
    write_estimate(Series::total, judgement.total);
    if (judgement.trimmed) {
        write_estimate(Series::trimmed, *judgement.trimmed);
    }
}

void write_new_blocks(Database& database, std::int64_t run, const Cell& cell) {
    if (cell.blocks.empty()) {
        return;
    }
    const auto stored =
        database.integer("SELECT max(block) FROM blocks WHERE run = ? AND cell = ?", {run, cell.id});
    for (std::size_t number = stored.value_or(0) + 1; number <= cell.blocks.size(); ++number) {
        write_block(database, run, cell, number);
    }
    if (cell.judgement) {
        write_judgement(database, run, cell);
    }
}

} // namespace

Store::Store(Database database) : database_(std::move(database)) {
    migrate(database_);
}

Store::Store(const std::filesystem::path& file) : database_(with_its_folder(file)) {
    migrate(database_);
}

void Store::save(Run& run) {
    database_.transaction(Database::Access::write, [&] {
        if (run.id == 0) {
            run.id = insert_run(database_, run);
        }
        for (std::size_t arm = 0; arm < run.arms.size(); ++arm) {
            write_arm(database_, run, arm); // some may have no cell
        }
        std::vector<std::size_t> all(run.cells.size());
        std::iota(all.begin(), all.end(), 0);
        save_cells(run, all);
    });
}

void Store::save_cells(const Run& run, std::span<const std::size_t> cells) {
    database_.transaction(Database::Access::write, [&] {
        update_run(database_, run);
        std::set<std::size_t> arms;
        std::set<int> ids;
        for (const std::size_t index : cells) {
            const Cell& cell = run.cells.at(index);
            write_cell(database_, run.id, cell);
            write_census(database_, run.id, cell);
            write_new_blocks(database_, run.id, cell);
            arms.insert({cell.arms.base, cell.arms.patch});
            ids.insert(cell.id);
        }
        for (const std::size_t arm : arms) {
            write_arm(database_, run, arm);
        }
        const auto stored = static_cast<std::size_t>(
            database_.integer("SELECT max(position) + 1 FROM checks WHERE run = ?", {run.id}).value_or(0));
        for (std::size_t position = 0; position < run.checks.size(); ++position) {
            if (position >= stored || ids.contains(run.checks[position].cell)) {
                write_check(database_, run, position);
            }
        }
        write_expectations(database_, run);
    });
}

void Store::add_block(const Run& run, const Cell& cell) {
    database_.transaction(Database::Access::write, [&] {
        write_cell(database_, run.id, cell);
        write_block(database_, run.id, cell, cell.blocks.size());
        write_judgement(database_, run.id, cell);
        update_run(database_, run);
    });
}

void Store::discard(const Run& run) {
    database_.execute("DELETE FROM runs WHERE id = ?", {run.id});
}

} // namespace fuselab::bench
