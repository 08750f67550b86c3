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
    database_.transaction(Database::Access::write, [&] {
        database_.execute("REPLACE INTO watched_heads VALUES (?, ?, ?, ?, ?, ?)",
                          {watcher_, pull, entry.head, entry.first_run, entry.second_run, entry.notified});
    });
}

} // namespace fuselab::bench::github
