// Which heads a watcher has measured, so that a restart measures none again. What was posted is not kept
// here: GitHub is asked, and only a webhook, which cannot be, is recorded.
#pragma once

#include "bench/store/database.hpp"

namespace fuselab::bench::github {

struct Entry {
    std::string head;
    std::int64_t first_run = 0;
    std::optional<std::int64_t> second_run;
    bool notified = false; // the webhook has taken its alert
};

class Ledger {
public:
    /// `watcher` tells this repository and machine from others in the same database.
    Ledger(Database& database, std::string watcher) : database_(database), watcher_(std::move(watcher)) {}

    /// That of `head`, or else of the head that was measured last.
    [[nodiscard]] std::optional<Entry> best_entry(int pull, const std::string& head) const;
    void record(int pull, const Entry& entry);

private:
    Database& database_;
    std::string watcher_;
};

} // namespace fuselab::bench::github
