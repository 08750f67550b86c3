#include "bench/store/schema.hpp"

#include "bench/store/views.hpp"
#include "engine/base/error.hpp"

#include <fmt/core.h>

#include <array>

namespace fuselab::bench {
namespace {

constexpr std::int64_t application_id = 0x46555345; // "FUSE"

// A database's version is the number of these that it has had. Append to the list; never edit what was
// released.
constexpr std::array migrations{R"(
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE DEFAULT (lower(hex(randomblob(16)))),
    started TEXT NOT NULL,
    title TEXT NOT NULL,
    command_line TEXT NOT NULL,
    machine TEXT NOT NULL,
    delta_percent REAL NOT NULL,
    alpha REAL NOT NULL,
    timing_asked INTEGER NOT NULL,
    finished INTEGER NOT NULL DEFAULT 0,
    seconds REAL NOT NULL DEFAULT 0,
    verdict TEXT,
    warnings TEXT NOT NULL DEFAULT '[]');

CREATE TABLE arms (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    arm INTEGER NOT NULL,
    text TEXT NOT NULL,
    family TEXT NOT NULL,
    driver TEXT NOT NULL,
    wrapper TEXT NOT NULL,
    command TEXT NOT NULL,
    environment TEXT NOT NULL,
    folder TEXT NOT NULL,
    facts TEXT NOT NULL,
    files TEXT NOT NULL,
    build_failure TEXT,
    PRIMARY KEY (run, arm)) WITHOUT ROWID;

CREATE TABLE cells (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    cell INTEGER NOT NULL,
    base_arm INTEGER NOT NULL,
    patch_arm INTEGER NOT NULL,
    model TEXT NOT NULL,
    test TEXT NOT NULL,
    prompt INTEGER NOT NULL,
    generate INTEGER NOT NULL,
    benchmark TEXT NOT NULL,
    settings TEXT NOT NULL,
    base_loaded TEXT NOT NULL,
    patch_loaded TEXT NOT NULL,
    schedule TEXT NOT NULL,
    why_no_census TEXT NOT NULL,
    why_not_timed TEXT NOT NULL,
    status TEXT NOT NULL,
    base_failure TEXT,
    patch_failure TEXT,
    PRIMARY KEY (run, cell)) WITHOUT ROWID;

CREATE TABLE blocks (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    cell INTEGER NOT NULL,
    block INTEGER NOT NULL,
    first_arm TEXT NOT NULL,
    work REAL NOT NULL,
    change_percent REAL NOT NULL,
    PRIMARY KEY (run, cell, block)) WITHOUT ROWID;

CREATE TABLE slices (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    cell INTEGER NOT NULL,
    block INTEGER NOT NULL,
    slice INTEGER NOT NULL,
    base_seconds REAL NOT NULL,
    patch_seconds REAL NOT NULL,
    PRIMARY KEY (run, cell, block, slice)) WITHOUT ROWID;

CREATE TABLE judgements (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    cell INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    below_delta INTEGER NOT NULL,
    settled INTEGER NOT NULL,
    decided_by TEXT NOT NULL,
    base_stalls INTEGER NOT NULL,
    patch_stalls INTEGER NOT NULL,
    too_steady INTEGER NOT NULL,
    base REAL NOT NULL,
    patch REAL NOT NULL,
    PRIMARY KEY (run, cell)) WITHOUT ROWID;

CREATE TABLE estimates (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    cell INTEGER NOT NULL,
    series TEXT NOT NULL,
    change_percent REAL NOT NULL,
    low_percent REAL,
    high_percent REAL,
    PRIMARY KEY (run, cell, series)) WITHOUT ROWID;

CREATE TABLE censuses (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    cell INTEGER NOT NULL,
    side TEXT NOT NULL,
    source TEXT NOT NULL,
    steps INTEGER NOT NULL,
    matches_own_counts INTEGER,
    PRIMARY KEY (run, cell, side)) WITHOUT ROWID;

CREATE TABLE launches (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    cell INTEGER NOT NULL,
    side TEXT NOT NULL,
    kernel TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (run, cell, side, kernel)) WITHOUT ROWID;

CREATE TABLE checks (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    cell INTEGER NOT NULL,
    name TEXT NOT NULL,
    status TEXT NOT NULL,
    first_difference INTEGER,
    summary TEXT NOT NULL,
    figures TEXT NOT NULL,
    PRIMARY KEY (run, position)) WITHOUT ROWID;

CREATE TABLE expectations (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    patch_arm INTEGER NOT NULL,
    text TEXT NOT NULL,
    status TEXT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (run, position)) WITHOUT ROWID;
)",
                                R"(
CREATE INDEX runs_by_start ON runs (started);

CREATE TABLE watched_heads (
    watcher TEXT NOT NULL,
    pull INTEGER NOT NULL,
    head TEXT NOT NULL,
    first_run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    second_run INTEGER REFERENCES runs ON DELETE SET NULL,
    notified INTEGER NOT NULL,
    PRIMARY KEY (watcher, pull, head)) WITHOUT ROWID;
)",
                                R"(
ALTER TABLE runs ADD COLUMN settings TEXT NOT NULL DEFAULT '[]';
ALTER TABLE runs ADD COLUMN folder TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN premises TEXT NOT NULL DEFAULT '{}';
ALTER TABLE runs ADD COLUMN files_by_host TEXT NOT NULL DEFAULT '{}';

ALTER TABLE cells ADD COLUMN is_control INTEGER NOT NULL DEFAULT 0;
ALTER TABLE cells ADD COLUMN plan TEXT;
ALTER TABLE cells ADD COLUMN checked INTEGER NOT NULL DEFAULT 0;
ALTER TABLE cells ADD COLUMN place TEXT NOT NULL DEFAULT '';
ALTER TABLE cells ADD COLUMN host TEXT NOT NULL DEFAULT '';

CREATE TABLE conditions (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    cell INTEGER NOT NULL,
    block INTEGER NOT NULL,
    position INTEGER NOT NULL,
    uuid TEXT NOT NULL,
    gpu TEXT NOT NULL,
    driver TEXT NOT NULL,
    clock_mhz REAL,
    memory_clock_mhz REAL,
    temperature_celsius REAL,
    power_watts REAL,
    joules REAL,
    seconds REAL NOT NULL,
    throttles TEXT,
    foreign_processes TEXT,
    PRIMARY KEY (run, cell, block, position)) WITHOUT ROWID;
)",
                                R"(
-- A run that was cut short or left undecided has its closing warnings from the one that says so on.
ALTER TABLE runs ADD COLUMN closing_warnings INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET closing_warnings = json_array_length(warnings) - coalesce(
    (SELECT min(key) FROM json_each(warnings)
     WHERE value LIKE 'interrupted;%' OR value LIKE 'the time ran out;%' OR value LIKE '%undecided; allow more%'
        OR value LIKE '% lost with a job;%'),
    json_array_length(warnings))
WHERE json_valid(warnings);

ALTER TABLE runs ADD COLUMN rules TEXT NOT NULL DEFAULT 'any_gain';
ALTER TABLE cells ADD COLUMN base_costs TEXT NOT NULL DEFAULT '{}';
ALTER TABLE cells ADD COLUMN patch_costs TEXT NOT NULL DEFAULT '{}';
ALTER TABLE judgements ADD COLUMN long_blocks_only INTEGER NOT NULL DEFAULT 0;
ALTER TABLE launches ADD COLUMN nanoseconds INTEGER;

CREATE TABLE watched_tries (
    watcher TEXT NOT NULL,
    pull INTEGER NOT NULL,
    head TEXT NOT NULL,
    request INTEGER NOT NULL,
    failures INTEGER NOT NULL,
    failed_at TEXT NOT NULL,
    failed_run INTEGER REFERENCES runs ON DELETE SET NULL,
    due INTEGER,
    PRIMARY KEY (watcher, pull, head)) WITHOUT ROWID;

CREATE TABLE idle_pulls (
    watcher TEXT NOT NULL,
    pull INTEGER NOT NULL,
    head TEXT NOT NULL,
    updated TEXT NOT NULL,
    step TEXT NOT NULL,
    summary TEXT NOT NULL,
    verdict TEXT,
    alerts INTEGER NOT NULL,
    run INTEGER REFERENCES runs ON DELETE CASCADE,
    due INTEGER,
    PRIMARY KEY (watcher, pull)) WITHOUT ROWID;
)"};

/// Throws for a database that this program must not touch.
std::size_t version_of(Database& database) {
    const std::string name = "database " + database.file().string();
    if (database.integer("PRAGMA application_id") != application_id) {
        if (database.integer("SELECT count(*) FROM sqlite_master") != 0) {
            throw Error(ErrorKind::bad_input, name + " belongs to another program",
                        "choose another with --db");
        }
        return 0;
    }
    const auto version = static_cast<std::size_t>(database.integer("PRAGMA user_version").value_or(0));
    if (version > migrations.size()) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("{} has schema version {}, newer than this fuselab's {}", name, version,
                                migrations.size()),
                    "update fuselab, or choose another with --db");
    }
    return version;
}

} // namespace

bool has_tables(Database& database) {
    bool has_any = false;
    database.transaction(Database::Access::read, [&] { has_any = version_of(database) > 0; });
    return has_any;
}

bool is_up_to_date(Database& database) {
    bool is_current = false;
    database.transaction(Database::Access::read,
                         [&] { is_current = version_of(database) == migrations.size(); });
    return is_current;
}

void migrate(Database& database) {
    const bool is_current = is_up_to_date(database);
    database.suit_journal_to_disk();
    if (is_current) {
        return;
    }
    // Only now, so that the machine that exports a disk does not undo what those that mount it have chosen.
    database.prefer_write_ahead_log();
    database.transaction(Database::Access::write, [&] {
        // Asked again, since another process may have done it meanwhile.
        for (std::size_t step = version_of(database); step < migrations.size(); ++step) {
            database.script(migrations[step]);
        }
        create_views(database);
        database.script(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", application_id,
                                    migrations.size()));
    });
}

} // namespace fuselab::bench
