#include "bench/automation/github/watcher.hpp"

#include "bench/automation/github/description.hpp"
#include "bench/automation/github/posting.hpp"
#include "bench/automation/github/trust.hpp"
#include "bench/config/values.hpp"
#include "bench/store/results.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

namespace fuselab::bench::github {
namespace {

/// Bad input that a head causes, such as a build that ignores the GPU, must not end the watch.
Run measured(const Watcher::Measure& measure, const Job& job) {
    try {
        return measure(job);
    } catch (const std::exception& error) {
        throw Error(ErrorKind::system, error.what());
    }
}

} // namespace

Watcher::Watcher(const Project& project, const Mirror& mirror, Store& store, WatchSettings settings,
                 Measure measure)
    : project_(project),
      mirror_(mirror),
      store_(store),
      settings_(std::move(settings)),
      measure_(std::move(measure)),
      ledger_(store.database(), lower_case(project.name()) + " " + settings_.machine) {}

Visit Watcher::visit(const Pull& listed) {
    try {
        return advance(project_.pull(listed.number)); // the list may be hours old by now
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::system) {
            throw;
        }
        return {listed.number, listed.head, Step::failed, error.what()};
    }
}

Visit Watcher::advance(Pull pull) {
    const std::string head = pull.head;
    if (!pull.is_open) {
        return {pull.number, head, Step::closed, "closed"};
    }
    std::optional<Entry> entry = ledger_.best_entry(pull.number, head);
    if (entry && !awaits_confirming(*entry)) {
        Visit earlier = publish(pull, *entry); // which marks it as stale if it is another head's
        if (entry->head == head) {
            return earlier;
        }
    }
    if (!is_trusted(pull)) {
        set_status(head, {State::pending, "Waits for a maintainer to comment: " + approval_line(head)});
        return {pull.number, head, Step::unapproved, "waits for a maintainer's approval"};
    }
    if (settings_.dry_run) {
        return {pull.number, head, Step::would_measure, "would be measured"};
    }
    entry = measure_head(pull, entry && entry->head == head ? entry : std::nullopt);
    if (!entry) {
        return {pull.number, head, Step::moved, "moved before it was fetched"};
    }
    pull = project_.pull(pull.number);
    Visit visit = publish(pull, *entry);
    visit.step = pull.head == head ? Step::measured : Step::moved;
    return visit;
}

bool Watcher::is_trusted(const Pull& pull) const {
    const CanWrite can_write = [&](const std::string& login) { return project_.can_write(login); };
    return is_writers_own(pull, can_write) ||
           approver(pull.head, project_.reviews(pull.number), project_.comments(pull.number), can_write);
}

std::optional<Entry> Watcher::measure_head(const Pull& pull, std::optional<Entry> entry) {
    try {
        const std::optional<std::string> merge_base = mirror_.fetch(pull);
        if (!merge_base) {
            return std::nullopt;
        }
        set_status(pull.head, {State::pending, "Being measured"});
        const Job job{fmt::format("{}#{}", project_.name(), pull.number), pull.number, *merge_base,
                      read_claims(pull.description).expectations};
        if (!entry) {
            entry = {pull.head, measured(measure_, job).id};
            ledger_.record(pull.number, *entry);
        }
        if (awaits_confirming(*entry)) {
            entry->second_run = measured(measure_, job).id;
            ledger_.record(pull.number, *entry);
        }
        return entry;
    } catch (const Error&) {
        // The cause may name this machine's files, so it goes to the log alone.
        set_status(pull.head, {State::error, "Could not be measured; the watcher's log says why"});
        throw;
    }
}

Visit Watcher::publish(const Pull& pull, Entry entry) {
    const Evidence evidence{store_.load(entry.first_run),
                            entry.second_run ? std::optional(store_.load(entry.second_run)) : std::nullopt};
    const std::int64_t shown = evidence.shown().id;
    std::vector<std::string> gpus;
    for (const Result& result : list_results(store_.database(), {&shown, 1})) {
        gpus.push_back(result.gpu);
    }
    const Section section =
        section_for(evidence, gpus, read_claims(pull.description).problems, settings_.machine, entry.head);
    const bool is_stale = entry.head != pull.head;
    Visit visit{pull.number,
                entry.head,
                Step::known,
                (is_stale ? "stale, " : "") + section.summary,
                section.verdict,
                section.alerts && !is_stale,
                shown};
    if (settings_.dry_run) {
        return visit;
    }
    set_status(entry.head, status_for(section));
    visit.posted = ensure_comment(project_, settings_.login, pull, section);
    if (visit.alerts && !entry.notified && !settings_.webhook.empty()) {
        send_webhook(settings_.webhook, project_, pull, section);
        entry.notified = true;
        ledger_.record(pull.number, entry);
    }
    return visit;
}

bool Watcher::awaits_confirming(const Entry& entry) {
    return !entry.second_run && needs_confirming(store_.load(entry.first_run));
}

void Watcher::set_status(const std::string& commit, const CommitStatus& status) const {
    if (!settings_.dry_run) {
        project_.set_status(commit, "fuselab/" + settings_.machine, status);
    }
}

} // namespace fuselab::bench::github
