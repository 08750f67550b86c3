// What a watcher has done, so that a restart measures no head again, and asks GitHub nothing about a pull
// request that has not changed.
#pragma once

#include "bench/automation/github/project.hpp"
#include "bench/core/verdict.hpp"
#include "bench/store/database.hpp"

namespace fuselab::bench::github {

/// The runs that a head's result stands on.
struct Entry {
    std::string head;
    std::int64_t first_run = 0;
    std::optional<std::int64_t> second_run;
    bool notified = false; // the webhook has taken its alert
};

/// The tries at measuring a head, since a maintainer last asked for it.
struct Tries {
    std::int64_t request = 0; // the comment that asked, if one did
    int failures = 0;
    std::string failed_at;                  // UTC, ISO 8601
    std::optional<std::int64_t> failed_run; // where the last try got as far as a run
    std::optional<std::int64_t> due = 0;    // in Unix seconds; empty when the tries are used up
};

enum class Step { measured, known, unapproved, moved, closed, would_measure, failed };

constexpr std::array<std::string_view, 7> names_of(Step) {
    return {"measured", "known", "unapproved", "moved", "closed", "would_measure", "failed"};
}

struct Visit {
    int pull = 0;
    std::string head;
    Step step = Step::known;
    std::string words;
    std::optional<Verdict> verdict;
    bool alerts = false;
    std::optional<std::int64_t> run;
    bool posted = false;             // the comment was written
    std::optional<std::int64_t> due; // when there will be more to do, though nothing changes
};

class Ledger {
public:
    /// `watcher` tells this repository and machine from others in the same database.
    Ledger(Database& database, std::string watcher) : database_(database), watcher_(std::move(watcher)) {}

    /// That of `head`, or else of the head that was measured last.
    [[nodiscard]] std::optional<Entry> best_entry(int pull, const std::string& head) const;
    void record(int pull, const Entry& entry);

    [[nodiscard]] std::optional<Tries> tries_at(const Pull& pull) const;
    void record(const Pull& pull, const Tries& tries);
    /// Sets the head's result aside. Its runs stay in the store.
    void start_again(const Pull& pull, const Tries& tries);

    /// The visit that found nothing to do for the pull request as it is now.
    [[nodiscard]] std::optional<Visit> idle_visit(const Pull& pull) const;
    void record(const Pull& pull, const Visit& idle);

private:
    void write(std::string_view sql, Parameters parameters);

    Database& database_;
    std::string watcher_;
};

} // namespace fuselab::bench::github
