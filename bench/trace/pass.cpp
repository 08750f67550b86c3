#include "bench/trace/pass.hpp"

#include "bench/core/device.hpp"
#include "bench/core/kernel_name.hpp"
#include "bench/trace/collector.hpp"
#include "bench/trace/log_counter.hpp"
#include "engine/base/error.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

namespace fuselab::bench {
namespace {

/// Enough to show a kernel that runs only now and then.
constexpr int most_counted_tokens = 32;

/// What the session showed of one cell, before the trace can be read.
struct Sighting {
    std::int64_t steps = 1;
    TimeSpan window;
    std::optional<TimeSpan> overhead; // a shorter run of the same program, whose launches are taken off
    std::optional<LaunchCounts> own_counts;
    std::string log; // what the arm printed in the window
    std::string overhead_log;
};

std::optional<LaunchCounts> own_counts(Session& session) {
    const Outcome<LaunchCounts> reported = session.census();
    if (!reported) {
        return std::nullopt;
    }
    LaunchCounts counts;
    for (const auto& [kernel, count] : *reported) {
        if (count > 0) {
            counts[short_kernel_name(kernel)] += count;
        }
    }
    return counts;
}

/// Such a program loads, warms up and ends within each request. Its log is counted whole, since a line may be
/// printed only once, unless it would hold the filling of a cache.
bool is_counted_by_difference(Driver driver, const Cell& cell, bool is_traced) {
    return (driver == Driver::llama_bench || driver == Driver::gbench || driver == Driver::operators) &&
           (is_traced || cell.depth() > 0);
}

Outcome<Sighting> run_long_then_short(Session& session, const Work& work, std::string& log) {
    Sighting sighting;
    log.clear();
    sighting.window.start_ns = quiet_moment_ns();
    const Outcome<std::int64_t> steps = session.run_long_then_short(work, [&] {
        sighting.window.end_ns = quiet_moment_ns();
        sighting.log = std::exchange(log, {});
    });
    if (!steps) {
        return steps.failure();
    }
    sighting.steps = *steps;
    sighting.overhead = TimeSpan{sighting.window.end_ns, quiet_moment_ns()};
    sighting.overhead_log = std::exchange(log, {});
    return sighting;
}

/// Nothing unless the longer run had all the launches of the shorter.
std::optional<LaunchCounts> without_overhead(LaunchCounts counts, const LaunchCounts& overhead) {
    for (const auto& [kernel, count] : overhead) {
        counts[kernel] -= count;
        if (counts[kernel] < 0) {
            return std::nullopt;
        }
    }
    std::erase_if(counts, [](const auto& entry) { return entry.second == 0; });
    return counts;
}

/// A benchmark chooses its own number of iterations, and two arms' counts compare only over the same.
Census over_equal_iterations(Census census) {
    constexpr std::int64_t iterations = 1000;
    for (auto& [kernel, count] : census.launches) {
        count = std::max<std::int64_t>((count * iterations + census.steps / 2) / census.steps, 1);
    }
    census.steps = iterations;
    return census;
}

Outcome<Sighting> run_counted(Session& session, const Cell& cell, bool by_difference, std::string& log) {
    Sighting sighting;
    Work work{.test = cell.test, .position = cell.depth(), .context = cell.context()};
    if (work.test.prompt == 0 && work.test.generate > 0) {
        work.test.generate = std::min(work.test.generate, most_counted_tokens);
        sighting.steps = work.test.generate;
    }
    // Arms load side by side, but kernels that share a GPU would take each other's time.
    static std::mutex one_at_a_time;
    const std::scoped_lock lock(one_at_a_time);
    if (by_difference) {
        return run_long_then_short(session, work, log);
    }
    // The first time fills the cache, loads modules and captures graphs.
    if (const Outcome<double> warm_up = session.time(work); !warm_up) {
        return warm_up.failure();
    }
    // A recurrent state cannot go back, and is built again. One token that ends at the depth gets that done,
    // since only CUPTI could tell that work from the work to be counted.
    if (work.position > 0) {
        const Work last_of_depth{
            .test = {.generate = 1}, .position = work.position - 1, .context = work.context};
        if (const Outcome<double> reached = session.time(last_of_depth); !reached) {
            return reached.failure();
        }
    }
    own_counts(session); // starts them afresh
    log.clear();
    sighting.window.start_ns = quiet_moment_ns();
    if (const Outcome<double> counted = session.time(work); !counted) {
        return counted.failure();
    }
    sighting.window.end_ns = quiet_moment_ns();
    sighting.log = std::move(log);
    sighting.own_counts = own_counts(session);
    return sighting;
}

/// The timed ranges that the worker marked in the window; else all of it.
std::vector<TimeSpan> counted_spans(const Trace& trace, TimeSpan window) {
    std::vector<TimeSpan> spans = trace.ranges_named("fuselab:timed");
    std::erase_if(spans, [&](TimeSpan span) {
        return !window.contains(span.start_ns) || !window.contains(span.end_ns);
    });
    return spans.empty() ? std::vector{window} : spans;
}

CellCensus failed(const Failure& failure) {
    return {.why_not = failure.message, .failure = failure};
}

CellCensus census_of_log(const Sighting& sighting, const LogCounter& counter) {
    LaunchCounts lines;
    LaunchCounts overhead;
    counter.count(sighting.log, lines);
    counter.count(sighting.overhead_log, overhead);
    const std::optional<LaunchCounts> added = without_overhead(lines, overhead);
    return added ? CellCensus{.census = Census{"log", sighting.steps, *added}}
                 : CellCensus{.why_not = "more of its work did not simply add lines"};
}

/// Starts an arm under one collector, or with its log turned up when there is no source.
class Watch {
public:
    Watch(Arm arm, Load load, const StartSession& start, std::optional<CensusSource> source)
        : arm_(std::move(arm)), load_(std::move(load)), start_(start), source_(source) {
        if (source) {
            collector_ = make_collector(*source, arm_.environment);
            arm_.environment = collector_->injected(arm_.environment);
            std::ranges::copy(collector_->launcher(), std::back_inserter(arm_.wrapper));
            load_.on_log = [this](std::string_view piece) { collector_->hear(piece); };
        } else {
            load_.settings["verbose"] = true;
            load_.on_log = [this](std::string_view piece) {
                if (constexpr std::size_t most_bytes = 256U << 20U; log_.size() + piece.size() > most_bytes) {
                    throw Error(ErrorKind::system, arm_.text + " logs over 256 MiB, which is the limit");
                }
                log_ += piece;
            };
        }
    }
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;

    [[nodiscard]] std::optional<CensusSource> source() const { return source_; }

    Session& session() {
        if (!session_) {
            session_ = start_(arm_, load_);
        }
        return *session_;
    }

    std::vector<CellCensus> count(std::span<const Cell> cells, const std::vector<std::string>& log_patterns) {
        const std::vector<Outcome<Sighting>> sightings = run_cells(cells);
        const Trace trace = collector_ ? collector_->read() : Trace{};
        const LogCounter log_counter(log_patterns);
        std::vector<CellCensus> counted;
        for (const Outcome<Sighting>& sighting : sightings) {
            if (!sighting) {
                counted.push_back(failed(sighting.failure()));
            } else if (sighting->steps <= 0) {
                counted.push_back({.why_not = "its program cannot set this work apart; `fuselab census -- "
                                              "COMMAND` counts all of it"});
            } else {
                counted.push_back(collector_ ? census_of(*sighting, trace)
                                             : census_of_log(*sighting, log_counter));
            }
        }
        return counted;
    }

private:
    /// A failed cell ends its process, and the next cell gets a fresh one.
    std::vector<Outcome<Sighting>> run_cells(std::span<const Cell> cells) {
        std::vector<Outcome<Sighting>> sightings;
        for (const Cell& cell : cells) {
            const Outcome<Properties> loaded = session().loaded();
            sightings.push_back(
                loaded ? run_counted(session(), cell,
                                     is_counted_by_difference(arm_.driver, cell, collector_ != nullptr), log_)
                       : loaded.failure());
            if (!sightings.back() || &cell == &cells.back()) {
                const std::optional<Failure> bad_end = session().finish(); // writes the trace
                if (bad_end && sightings.back() && collector_) {
                    collector_->note_killed();
                }
                session_.reset();
            }
        }
        return sightings;
    }

    [[nodiscard]] CellCensus census_of(const Sighting& sighting, const Trace& trace) const {
        LaunchCounts traced = trace.counts(counted_spans(trace, sighting.window));
        if (sighting.overhead && !traced.empty()) {
            traced = without_overhead(traced, trace.counts(counted_spans(trace, *sighting.overhead)))
                         .value_or(LaunchCounts{});
            if (traced.empty() && trace.problem().empty()) {
                return {.why_not = "more of its work did not simply add launches"};
            }
        }
        if (trace.problem().empty() && !traced.empty()) {
            Census census{std::string(name_of(*source_)), sighting.steps, traced};
            if (arm_.driver == Driver::gbench) {
                census = over_equal_iterations(std::move(census));
            }
            if (!sighting.overhead) { // a difference of two runs is exact for counts alone
                census.times = trace.times(counted_spans(trace, sighting.window));
            }
            if (sighting.own_counts) {
                census.matches_own_counts = *sighting.own_counts == traced;
            }
            return {.census = census};
        }
        if (sighting.own_counts && !sighting.own_counts->empty()) {
            return {.census = Census{"worker", sighting.steps, *sighting.own_counts}};
        }
        return {.why_not = trace.problem().empty() ? collector_->why_empty() : trace.problem()};
    }

    Arm arm_;
    Load load_;
    const StartSession& start_;
    std::optional<CensusSource> source_;
    std::unique_ptr<Collector> collector_;
    std::string log_;
    std::unique_ptr<Session> session_; // last, so that it ends before what it reports to
};

/// CUPTI serves where nothing else is called for, since it leaves a program without CUDA untouched.
CensusSource source_for(const Properties& settings_or_reply) {
    const std::string devices = find(settings_or_reply, reported::devices).value_or("");
    return source_for_devices(devices).value_or(CensusSource::cupti);
}

/// The devices that the arm says it uses, else those that it was asked to use, else this machine's.
CensusSource source_for(const Arm& arm, const Load& load, const Properties& reply) {
    if (has(reply, reported::devices)) {
        return source_for(reply);
    }
    return has(load.settings, setting::devices) ? source_for(load.settings)
                                                : source_for_machine(arm.environment);
}

} // namespace

ArmCensus take_census(const Arm& arm, const Load& load, std::span<const Cell> cells,
                      const StartSession& start, const std::vector<std::string>& log_patterns) {
    ArmCensus result;
    const auto for_every_cell = [&](const CellCensus& census) {
        result.cells.assign(cells.size(), census);
        return result;
    };
    const bool counts_log = !log_patterns.empty();
    std::optional<Watch> watch;
    watch.emplace(arm, load, start, counts_log ? std::nullopt : std::optional(source_for(load.settings)));
    const Outcome<Properties> loaded = watch->session().loaded();
    if (!loaded) {
        return for_every_cell(failed(loaded.failure()));
    }
    if (!counts_log) {
        if (names_cpu(find(*loaded, reported::devices).value_or("")) && !own_counts(watch->session())) {
            return for_every_cell({.why_not = "it ran on the CPU, and keeps no counts of its own"});
        }
        // An arm that chooses its own devices has to load before it can tell them.
        if (const CensusSource needed = source_for(arm, load, *loaded); needed != watch->source()) {
            watch.emplace(arm, load, start, needed);
        }
    }
    result.cells = watch->count(cells, log_patterns);
    return result;
}

} // namespace fuselab::bench
