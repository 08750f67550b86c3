// The census pass, on an arm that writes the trace which a CUDA program would leave.
#include "bench/trace/pass.hpp"
#include "bench/trace/trace.hpp"

#include <gmock/gmock.h>

#include <chrono>
#include <fstream>
#include <sstream>

namespace fuselab::bench {
namespace {

using testing::HasSubstr;

struct Script {
    bool on_gpu = true;
    bool marks_ranges = true;
    bool counts_itself = false;
    int launches_uncounted = 0; // by the arm itself, in each request
    bool ends_in_order = true;
    bool prompts_crash = false;
};

/// Launches "fill" to reach a position, then "step" twice a token.
class ScriptedSession : public Session {
public:
    ScriptedSession(const Script& script, const Arm& arm) : script_(script) {
        if (script.on_gpu) {
            trace_.open(*arm.environment.at("FUSELAB_TRACE_FOLDER") + "/" + std::to_string(now()));
        }
        trace_ << "kernel 0 _Z4fillPf\nkernel 1 _Z4stepILb1EEvPf\n";
    }

    Outcome<Properties> loaded() override {
        return Properties{{"devices", std::string(script_.on_gpu ? "CUDA0" : "CPU")}};
    }

    Outcome<double> time(const Work& work) override {
        if (script_.prompts_crash && work.test.prompt > 0) {
            return Failure{Status::out_of_memory, "no room"};
        }
        launch(0, work.position);
        mark("open", " fuselab:timed");
        launch(1, 2 * work.test.tokens());
        mark("close", "");
        ++range_;
        own_ += 2 * work.test.tokens() - script_.launches_uncounted;
        return 0.1;
    }

    Outcome<std::int64_t> run_long_then_short(const Work& work,
                                              const std::function<void()>& between) override {
        launch(0, 50);
        launch(1, 2 * (3 + work.test.tokens()));
        between();
        launch(0, 50);
        launch(1, 2 * 3);
        return work.test.tokens();
    }

    Outcome<LaunchCounts> census() override {
        return script_.counts_itself ? LaunchCounts{{"step<true>", std::exchange(own_, 0)}}
                                     : Session::census();
    }

    std::optional<Failure> finish() override {
        trace_ << (script_.ends_in_order ? "end\n" : "launch 1") << std::flush;
        return std::nullopt;
    }

private:
    std::int64_t now() {
        const std::chrono::nanoseconds time = std::chrono::steady_clock::now().time_since_epoch();
        return last_ns_ = std::max(last_ns_ + 1, time.count());
    }

    /// The device's clock is an hour off, so only the calls date the launches rightly.
    void launch(int kernel, int times) {
        trace_ << "call " << ++call_ << ' ' << now() << '\n';
        for (int i = 0; i < times; ++i) {
            trace_ << "launch " << kernel << ' ' << call_ << ' ' << now() + 3'600'000'000'000 << '\n';
        }
    }

    void mark(const char* record, const char* name) {
        if (script_.marks_ranges) {
            trace_ << record << ' ' << range_ << ' ' << now() << name << '\n';
        }
    }

    Script script_;
    std::ofstream trace_;
    std::int64_t last_ns_ = 0;
    std::int64_t own_ = 0;
    int call_ = 0;
    int range_ = 0;
};

/// Of pp8, then tg128.
std::vector<CellCensus> census_of(const Script& script, std::int64_t depth = 0) {
    const std::vector<Cell> cells{{.test = {.prompt = 8}, .settings = {{"depth", depth}}},
                                  {.test = {.generate = 128}, .settings = {{"depth", depth}}}};
    return take_census(
               {}, {}, cells,
               [&](const Arm& arm, const Load&) { return std::make_unique<ScriptedSession>(script, arm); })
        .cells;
}

TEST(CensusPass, LeavesOutWarmUpCacheFillingAndOtherCells) {
    const std::vector<CellCensus> cells = census_of({}, 100);
    EXPECT_EQ(cells.at(0).census, (Census{"cupti", 1, {{"step<true>", 16}}}));
    EXPECT_EQ(cells.at(1).census, (Census{"cupti", 32, {{"step<true>", 64}}}));
}

TEST(CensusPass, CountsAWorkerThatMarksNothing) {
    EXPECT_EQ(census_of({.marks_ranges = false}).at(1).census, (Census{"cupti", 32, {{"step<true>", 64}}}));
}

TEST(CensusPass, AProgramThatStartsForEachRequestIsCountedByDifference) {
    const std::vector<Cell> cells{{.test = {.generate = 128}}};
    const auto start = [](const Arm& arm, const Load&) {
        return std::make_unique<ScriptedSession>(Script{}, arm);
    };
    EXPECT_EQ(take_census({.driver = Driver::llama_bench}, {}, cells, start).cells.at(0).census,
              (Census{"cupti", 32, {{"step<true>", 64}}}));
}

TEST(CensusPass, BenchmarksOfAnyLengthAreCountedOverTheSameIterations) {
    const std::vector<Cell> cells{{.test = {.generate = 7}}, {.test = {.generate = 13}}};
    const auto start = [](const Arm& arm, const Load&) {
        return std::make_unique<ScriptedSession>(Script{}, arm);
    };
    for (const CellCensus& cell : take_census({.driver = Driver::gbench}, {}, cells, start).cells) {
        EXPECT_EQ(cell.census, (Census{"cupti", 1000, {{"step<true>", 2000}}}));
    }
}

TEST(CensusPass, SaysWhetherCuptiAndTheArmAgree) {
    EXPECT_EQ(census_of({.counts_itself = true}).at(1).census->matches_own_counts, true);
    EXPECT_EQ(census_of({.counts_itself = true, .launches_uncounted = 1}).at(1).census->matches_own_counts,
              false);
}

TEST(CensusPass, OnTheCpuTakesTheArmsOwnCountsOrNone) {
    EXPECT_EQ(census_of({.on_gpu = false, .counts_itself = true}).at(1).census,
              (Census{"worker", 32, {{"step<true>", 64}}}));
    const CellCensus none = census_of({.on_gpu = false}).at(1);
    EXPECT_FALSE(none.census);
    EXPECT_THAT(none.why_not, HasSubstr("CPU"));
}

TEST(CensusPass, ACutOffTraceGivesNoCounts) {
    const CellCensus cell = census_of({.ends_in_order = false}).at(1);
    EXPECT_FALSE(cell.census);
    EXPECT_THAT(cell.why_not, HasSubstr("incomplete"));
}

TEST(CensusPass, GoesOnAfterAFailedCell) {
    const std::vector<CellCensus> cells = census_of({.prompts_crash = true});
    EXPECT_EQ(cells.at(0).failure->status, Status::out_of_memory);
    EXPECT_TRUE(cells.at(1).census);
}

TEST(CensusPass, CountsTheLogLinesOfTheCountedWorkAlone) {
    struct Talker : Session {
        explicit Talker(const Load& load) : say(load.on_log) { say("fused at load\n"); }
        Outcome<Properties> loaded() override { return Properties{}; }
        Outcome<double> time(const Work& work) override {
            for (int token = 0; token < work.test.tokens(); ++token) {
                say("fus");
                say("ed glu\n");
            }
            return 0.1;
        }
        std::function<void(std::string_view)> say;
    };
    const auto start = [](const Arm&, const Load& load) { return std::make_unique<Talker>(load); };
    const std::vector<Cell> cells{{.test = {.generate = 4}}};
    EXPECT_EQ(take_census({}, {}, cells, start, {"fused (.+)"}).cells.at(0).census,
              (Census{"log", 4, {{"glu", 4}}}));
}

Trace read(const std::string& text) {
    std::istringstream file(text);
    Trace trace;
    trace.read(file);
    return trace;
}

TEST(Trace, OverlappingRangesCountALaunchOnce) {
    const Trace trace = read("kernel 0 k\nlaunch 0 1 5\nlaunch 0 2 15\nlaunch 0 3 50\nlaunch 0 4 99\n"
                             "close 1 60\nopen 1 10 a b\nopen 2 12 a b\nclose 2 20\nend\n");
    EXPECT_EQ(trace.problem(), "");
    EXPECT_EQ(trace.counts(), (LaunchCounts{{"k", 4}}));
    EXPECT_EQ(trace.counts(trace.ranges_named("a b")), (LaunchCounts{{"k", 2}}));
}

TEST(Trace, ErrorsAndDamageAreProblems) {
    EXPECT_EQ(read("error CUPTI dropped 3 records\nend\n").problem(), "CUPTI dropped 3 records");
    EXPECT_THAT(read("launch 7 1 1\nend\n").problem(), HasSubstr("damaged"));
    EXPECT_THAT(read("").problem(), HasSubstr("incomplete"));
}

} // namespace
} // namespace fuselab::bench
