#include "bench/automation/github/watcher.hpp"

#include "bench/automation/github/description.hpp"
#include "bench/automation/github/posting.hpp"
#include "bench/automation/github/trust.hpp"
#include "bench/config/values.hpp"
#include "bench/store/results.hpp"
#include "bench/system/interrupt.hpp"
#include "bench/system/machine.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <array>
#include <ctime>

namespace fuselab::bench::github {
namespace {

/// After each failed try but the last. A machine's trouble is mostly over at once, or else takes hours.
constexpr std::array hours_to_wait{0, 0, 1, 4, 16};

std::int64_t unix_seconds() {
    return std::time(nullptr);
}

Tries after_a_failure(const Tries& before, std::optional<std::int64_t> run = {}) {
    Tries tries{before.request, before.failures + 1, utc_now(), run, std::nullopt};
    if (before.failures < std::ssize(hours_to_wait)) {
        tries.due = unix_seconds() + 3600 * hours_to_wait.at(before.failures);
    }
    return tries;
}

bool is_due(std::optional<std::int64_t> due) {
    return due && *due <= unix_seconds();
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
    if (const std::optional<Visit> idle = ledger_.idle_visit(listed);
        idle && listed.is_open && !is_due(idle->due)) {
        return *idle;
    }
    try {
        Pull pull = current(listed.number); // the list may be hours old by now
        Visit visit = advance(pull, !settings_.dry_run);
        Visit last = visit;
        if (visit.posted ||
            visit.step == Step::measured) { // a comment of its own changes the pull request too
            pull = current(listed.number);
            last = advance(pull, false);
        }
        if (!settings_.dry_run && !last.posted &&
            (last.step == Step::known || last.step == Step::unapproved)) {
            ledger_.record(pull, last);
        }
        return visit;
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::system) {
            throw;
        }
        return {listed.number, listed.head, Step::failed, error.what()};
    }
}

// GitHub dates a change to the second. What is read a second later holds all that bears that date.
Pull Watcher::current(int number) const {
    constexpr int clock_slack_seconds = 30;
    Pull pull = project_.pull(number);
    if (pull.updated >= utc_at(unix_seconds() - clock_slack_seconds)) {
        pause_for(1);
    }
    return pull;
}

Visit Watcher::advance(const Pull& pull, bool may_measure) {
    if (!pull.is_open) {
        return {pull.number, pull.head, Step::closed, "closed"};
    }
    Visit would_measure{pull.number, pull.head, Step::would_measure, "would be measured"};
    const std::vector<Comment> comments = project_.comments(pull.number);
    const std::optional<Tries> tries = tries_at(pull, comments, may_measure);
    if (!tries) {
        return would_measure;
    }
    std::optional<Entry> entry = ledger_.best_entry(pull.number, pull.head);
    const bool is_own = entry && entry->head == pull.head;
    bool marked_stale = false;
    if (entry && !awaits_confirming(*entry) && (is_own || tries->failures == 0)) {
        Visit earlier = publish(pull, *entry); // which marks it as stale if it is another head's
        if (is_own) {
            return earlier;
        }
        marked_stale = earlier.posted;
    }
    if (!is_trusted(pull, comments)) {
        set_status(pull.head,
                   {State::pending, "Waits for a maintainer to comment: " + approval_line(pull.head)});
        return {.pull = pull.number,
                .head = pull.head,
                .step = Step::unapproved,
                .words = "waits for a maintainer's approval",
                .posted = marked_stale};
    }
    if (!is_due(tries->due)) {
        return publish_failure(pull, pull.head, *tries);
    }
    return may_measure ? try_head(pull, is_own ? entry : std::nullopt, *tries) : would_measure;
}

std::optional<Tries> Watcher::tries_at(const Pull& pull, std::span<const Comment> comments,
                                       bool may_measure) {
    const Comment* request =
        last_request(pull.head, comments, std::bind_front(&Project::can_write, &project_));
    Tries fresh{.request = request == nullptr ? 0 : request->id};
    std::optional<Tries> known = ledger_.tries_at(pull);
    if (known && known->request >= fresh.request) {
        return known;
    }
    if (!may_measure) {
        return known ? std::nullopt : std::optional(fresh);
    }
    known ? ledger_.start_again(pull, fresh) : ledger_.record(pull, fresh);
    return fresh;
}

bool Watcher::is_trusted(const Pull& pull, std::span<const Comment> comments) const {
    const CanWrite can_write = std::bind_front(&Project::can_write, &project_);
    return is_writers_own(pull, can_write) ||
           approver(pull.head, project_.reviews(pull.number), comments, can_write);
}

// The try counts as failed until it is over, so that a head that brings the watcher down runs out of tries
// too.
Visit Watcher::try_head(const Pull& pull, std::optional<Entry> entry, const Tries& before) {
    ledger_.record(pull, after_a_failure(before));
    std::optional<std::int64_t> failed_run;
    Tries failed;
    std::optional<std::string> cause;
    try {
        const std::optional<std::string> merge_base = mirror_.fetch(pull);
        if (!merge_base) {
            ledger_.record(pull, before);
            return {pull.number, pull.head, Step::moved, "moved before it was fetched"};
        }
        set_status(pull.head, {State::pending, "Being measured"});
        make_runs(pull, *merge_base, entry, failed_run);
        ledger_.record(pull, Tries{.request = before.request});
    } catch (const Interrupted&) {
        ledger_.record(pull, before);
        throw;
    } catch (const std::exception& error) { // bad input too: nothing that a head causes may end the watch
        cause = error.what();
        failed = after_a_failure(before, failed_run);
        ledger_.record(pull, failed);
    }

    const Pull now = project_.pull(pull.number);
    if (!now.is_open) {
        set_status(pull.head, {State::pending, "Closed while it was being measured"});
        return {pull.number, pull.head, Step::closed, "closed while it was being measured"};
    }
    Visit visit = cause ? publish_failure(now, pull.head, failed) : publish(now, *entry);
    visit.step = cause ? Step::failed : now.head == pull.head ? Step::measured : Step::moved;
    visit.words = cause.value_or(visit.words); // it may name this machine's files, so it is not posted
    return visit;
}

void Watcher::make_runs(const Pull& pull, const std::string& merge_base, std::optional<Entry>& entry,
                        std::optional<std::int64_t>& failed_run) {
    const Job job{fmt::format("{}#{}", project_.name(), pull.number), pull.number, merge_base,
                  read_claims(pull.description).expectations};
    while (!entry || (awaits_confirming(*entry) && project_.pull(pull.number).is_open)) {
        const Run run = measure_(job);
        if (measured_nothing(run)) {
            failed_run = run.id;
            throw Error(ErrorKind::system, fmt::format("run {} measured nothing", run.id));
        }
        if (!entry || (is_doubtful(store_.load(entry->first_run)) && !is_doubtful(run))) {
            entry = {pull.head, run.id};
        } else {
            entry->second_run = run.id;
        }
        ledger_.record(pull.number, *entry);
    }
}

Visit Watcher::publish(const Pull& pull, Entry entry) {
    const Evidence evidence{store_.load(entry.first_run),
                            entry.second_run ? std::optional(store_.load(entry.second_run)) : std::nullopt};
    const Section section = section_of(pull, entry.head, evidence);
    Visit visit = post(pull, section, evidence.shown().id);
    if (visit.alerts && !entry.notified && !settings_.webhook.empty() && !settings_.dry_run) {
        send_webhook(settings_.webhook, project_, pull, section);
        entry.notified = true;
        ledger_.record(pull.number, entry);
    }
    return visit;
}

Visit Watcher::publish_failure(const Pull& pull, const std::string& head, const Tries& tries) {
    Section section =
        tries.failed_run
            ? section_of(pull, head, {store_.load(tries.failed_run)})
            : Section{.machine = settings_.machine, .head = head, .details = "The watcher's log says why.\n"};
    section.measured = tries.failed_at;
    section.summary =
        fmt::format("not measured in {} {}; {}", tries.failures, tries.failures == 1 ? "try" : "tries",
                    tries.due ? "it will be tried again" : "it will not be tried again");
    section.details = fmt::format("To try it now, a maintainer can comment `{}`.\n\n{}", approval_line(head),
                                  section.details);
    Visit visit = post(pull, section, tries.failed_run);
    visit.due = tries.due;
    return visit;
}

Visit Watcher::post(const Pull& pull, const Section& section, std::optional<std::int64_t> run) {
    const bool is_stale = section.head != pull.head;
    set_status(section.head, status_for(section));
    return {.pull = pull.number,
            .head = section.head,
            .words = (is_stale ? "stale, " : "") + section.summary,
            .verdict = section.verdict,
            .alerts = section.alerts && !is_stale,
            .run = run,
            .posted = !settings_.dry_run && ensure_comment(project_, settings_.login, pull, section)};
}

Section Watcher::section_of(const Pull& pull, const std::string& head, const Evidence& evidence) {
    std::vector<std::string> gpus;
    for (const Result& result : list_results(store_.database(), {&evidence.shown().id, 1})) {
        gpus.push_back(result.gpu);
    }
    return section_for(evidence, gpus, read_claims(pull.description).problems, settings_.machine, head);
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
