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

class Watcher {
public:
    /// Gives a run that is in the store.
    using Measure = std::function<Run(const Job&)>;

    Watcher(const Project& project, const Mirror& mirror, Store& store, WatchSettings settings,
            Measure measure);

    /// What goes wrong with this pull request is a `failed` step. Bad settings throw. One that has not
    /// changed since a visit found nothing to do costs no request.
    Visit visit(const Pull& listed);

private:
    /// As it is now, and once its time of change can no longer stand for a later change too.
    [[nodiscard]] Pull current(int number) const;
    Visit advance(const Pull& pull, bool may_measure);
    /// Makes a fresh start when a maintainer has asked for one. Empty when one is wanted but not allowed.
    std::optional<Tries> tries_at(const Pull& pull, std::span<const Comment> comments, bool may_measure);
    [[nodiscard]] bool is_trusted(const Pull& pull, std::span<const Comment> comments) const;
    Visit try_head(const Pull& pull, std::optional<Entry> entry, const Tries& before);
    /// Makes the runs that the head still needs. For one that measured nothing it sets `failed_run`, and
    /// throws.
    void make_runs(const Pull& pull, const std::string& merge_base, std::optional<Entry>& entry,
                   std::optional<std::int64_t>& failed_run);
    Visit publish(const Pull& pull, Entry entry);
    Visit publish_failure(const Pull& pull, const std::string& head, const Tries& tries);
    Visit post(const Pull& pull, const Section& section, std::optional<std::int64_t> run);
    [[nodiscard]] Section section_of(const Pull& pull, const std::string& head, const Evidence& evidence);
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
