#include "bench/automation/github/ledger.hpp"

namespace fuselab::bench::github {

std::optional<Entry> Ledger::best_entry(int pull, const std::string& head) const {
    std::optional<Entry> entry;
    database_.for_each(
        "SELECT head, first_run, second_run, notified FROM watched_heads WHERE watcher = ? AND pull = ? "
        "ORDER BY head = ? DESC, first_run DESC LIMIT 1",
        {watcher_, pull, head},
        [&](Row& row) { entry = {row.text(), row.integer(), row.maybe_integer(), row.integer() != 0}; });
    return entry;
}

void Ledger::record(int pull, const Entry& entry) {
    write("REPLACE INTO watched_heads VALUES (?, ?, ?, ?, ?, ?)",
          {watcher_, pull, entry.head, entry.first_run, entry.second_run, entry.notified});
}

std::optional<Tries> Ledger::tries_at(const Pull& pull) const {
    std::optional<Tries> tries;
    database_.for_each("SELECT request, failures, failed_at, failed_run, due FROM watched_tries "
                       "WHERE watcher = ? AND pull = ? AND head = ?",
                       {watcher_, pull.number, pull.head}, [&](Row& row) {
                           tries = {row.integer(), static_cast<int>(row.integer()), row.text(),
                                    row.maybe_integer(), row.maybe_integer()};
                       });
    return tries;
}

void Ledger::record(const Pull& pull, const Tries& tries) {
    write("REPLACE INTO watched_tries VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
          {watcher_, pull.number, pull.head, tries.request, tries.failures, tries.failed_at, tries.failed_run,
           tries.due});
}

void Ledger::start_again(const Pull& pull, const Tries& tries) {
    database_.transaction(Database::Access::write, [&] {
        write("DELETE FROM watched_heads WHERE watcher = ? AND pull = ? AND head = ?",
              {watcher_, pull.number, pull.head});
        write("DELETE FROM idle_pulls WHERE watcher = ? AND pull = ?", {watcher_, pull.number});
        record(pull, tries);
    });
}

std::optional<Visit> Ledger::idle_visit(const Pull& pull) const {
    std::optional<Visit> visit;
    database_.for_each("SELECT step, summary, verdict, alerts, run, due FROM idle_pulls "
                       "WHERE watcher = ? AND pull = ? AND head = ? AND updated = ?",
                       {watcher_, pull.number, pull.head, pull.updated}, [&](Row& row) {
                           visit = {pull.number, pull.head, named<Step>(row.text(), "step"), row.text()};
                           if (const std::string verdict = row.text(); !verdict.empty()) {
                               visit->verdict = named<Verdict>(verdict, "verdict");
                           }
                           visit->alerts = row.integer() != 0;
                           visit->run = row.maybe_integer();
                           visit->due = row.maybe_integer();
                       });
    return visit;
}

void Ledger::record(const Pull& pull, const Visit& idle) {
    write("REPLACE INTO idle_pulls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
          {watcher_, pull.number, pull.head, pull.updated, name_of(idle.step), idle.words,
           idle.verdict ? std::optional(name_of(*idle.verdict)) : std::nullopt, idle.alerts, idle.run,
           idle.due});
}

void Ledger::write(std::string_view sql, Parameters parameters) {
    database_.transaction(Database::Access::write, [&] { database_.execute(sql, parameters); });
}

} // namespace fuselab::bench::github
