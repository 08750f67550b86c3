// Takes one pull request from wherever it stands to a posted result: trust, fetch, measure, confirm, post.
// Each step starts from what the ledger and GitHub hold, so a visit can be cut off anywhere and made again.
#pragma once

#include "bench/automation/github/finding.hpp"
#include "bench/automation/github/ledger.hpp"
#include "bench/automation/github/mirror.hpp"
#include "bench/store/store.hpp"
#include "bench/trace/expectation.hpp"

namespace fuselab::bench::github {

struct Job {
    std::string title;
    int pull = 0; // `pr:N` in the mirror is its head
    std::string merge_base;
    std::vector<Expectation> expectations; // beside the profile's
};

struct WatchSettings {
    std::string machine; // names its section and its status
    std::string login;   // under which the token posts
    std::string webhook; // may be empty
    bool dry_run = false;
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
    bool posted = false; // the comment was written
};

class Watcher {
public:
    /// Gives a run that is in the store.
    using Measure = std::function<Run(const Job&)>;

    Watcher(const Project& project, const Mirror& mirror, Store& store, WatchSettings settings,
            Measure measure);

    /// What goes wrong with this pull request is a `failed` step. Bad settings throw.
    Visit visit(const Pull& listed);

private:
    Visit advance(Pull pull);
    [[nodiscard]] bool is_trusted(const Pull& pull) const;
    /// Empty when the head moved before it was fetched.
    std::optional<Entry> measure_head(const Pull& pull, std::optional<Entry> entry);
    Visit publish(const Pull& pull, Entry entry);
    [[nodiscard]] bool awaits_confirming(const Entry& entry);
    void set_status(const std::string& commit, const CommitStatus& status) const;

    const Project& project_;
    const Mirror& mirror_;
    Store& store_;
    WatchSettings settings_;
    Measure measure_;
    Ledger ledger_;
};

} // namespace fuselab::bench::github
