#include "bench/automation/github/visits.hpp"

#include "bench/report/json_values.hpp"
#include "bench/report/pages/trend.hpp"
#include "bench/run/progress.hpp"
#include "bench/system/interrupt.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace fuselab::bench {
namespace {

using github::Pull;
using github::Step;
using github::Visit;

Visit visit_and_tell(github::Watcher& watcher, const Pull& pull) {
    Visit visit = watcher.visit(pull);
    const std::string line = fmt::format("#{} at {}: {}", visit.pull, short_commit(visit.head), visit.words);
    if (visit.step == Step::failed) {
        warn(line);
    } else if (visit.posted) {
        Progress().lasting("posted " + line);
    }
    return visit;
}

} // namespace

Visits visit_once(github::Watcher& watcher, const std::vector<Pull>& pulls) {
    Table table{.columns = {{"pull request", Align::right}, {"head"}, {"run", Align::right}, {"result"}}};
    Json json{{"pull_requests", Json::array()}};
    bool has_failed = false;
    for (const Pull& pull : pulls) {
        const Visit visit = visit_and_tell(watcher, pull);
        has_failed = has_failed || visit.step == Step::failed;
        table.rows.push_back({std::to_string(visit.pull),
                              {short_commit(visit.head), Tone::code},
                              visit.run ? std::to_string(*visit.run) : "",
                              {visit.words, visit.alerts ? Tone::bad : Tone::plain}});
        json["pull_requests"].push_back({{"number", visit.pull},
                                         {"head", visit.head},
                                         {"step", name_of(visit.step)},
                                         {"run", visit.run ? Json(*visit.run) : Json()},
                                         {"verdict", visit.verdict ? Json(name_of(*visit.verdict)) : Json()},
                                         {"alert", visit.alerts},
                                         {"summary", visit.words}});
    }
    return {{pulls.empty() ? Document{Paragraph{{"no pull request is open"}}} : Document{table}, json},
            has_failed};
}

void keep_watching(github::Watcher& watcher, const ListPulls& list_pulls, double interval_seconds) {
    struct Setback {
        std::string state;
        std::int64_t next_poll = 0;
        std::int64_t patience = 1;
    };
    constexpr std::int64_t most_patience = 32;
    std::map<int, Setback> setbacks;
    for (std::int64_t poll = 0;; ++poll, pause_for(interval_seconds)) {
        std::vector<Pull> pulls;
        try {
            pulls = list_pulls();
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::system) {
                throw;
            }
            warn(error.what());
        }
        for (const Pull& pull : pulls) {
            Setback& setback = setbacks[pull.number];
            if (setback.state != pull.head + pull.updated) {
                setback = {pull.head + pull.updated};
            }
            if (poll >= setback.next_poll && visit_and_tell(watcher, pull).step == Step::failed) {
                setback.next_poll = poll + setback.patience;
                setback.patience = std::min(2 * setback.patience, most_patience);
            }
        }
    }
}

} // namespace fuselab::bench
