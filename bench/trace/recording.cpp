#include "bench/trace/recording.hpp"

#include "bench/analysis/account.hpp"
#include "bench/analysis/step_file.hpp"
#include "bench/core/device.hpp"
#include "bench/core/settings.hpp"
#include "bench/trace/collector.hpp"
#include "engine/base/error.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>

namespace fuselab::bench {
namespace {

constexpr double replaying_seconds = 8;
constexpr double timing_seconds = 2;
constexpr int timed_tokens = 16;

class Stopwatch {
public:
    [[nodiscard]] double seconds() const {
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    }

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

template <class Answer>
Answer required(Outcome<Answer> outcome, const Arm& arm) {
    if (outcome) {
        return std::move(*outcome);
    }
    const Failure& failure = outcome.failure();
    throw Error(failure.bad_input ? ErrorKind::bad_input : ErrorKind::system, failure.message)
        .within(arm.text);
}

/// Only these two see a launch's arguments.
std::optional<CensusSource> argument_source(std::string_view devices) {
    const std::optional<CensusSource> source = source_for_devices(devices);
    return source == CensusSource::cupti || source == CensusSource::level_zero ? source : std::nullopt;
}

/// An arm under a tracer, or under none.
class Tracing {
public:
    Tracing(Arm arm, std::optional<CensusSource> source) : arm_(std::move(arm)), source_(source) {
        if (source) {
            collector_ = make_collector(*source, arm_.environment);
            arm_.environment = collector_->injected(arm_.environment);
            // A GPU graph replays its kernels with no call that shows their arguments, and dependent launch
            // overlaps them. Neither changes what is fused.
            arm_.environment["FUSELAB_TRACE_ARGUMENTS"] = "1";
            arm_.environment["GGML_CUDA_DISABLE_GRAPHS"] = "1";
            arm_.environment["GGML_SYCL_ENABLE_GRAPH"] = "0";
            arm_.environment["GGML_SYCL_DISABLE_GRAPH"] = "1"; // its name in older builds
            arm_.environment["GGML_CUDA_PDL"] = "0";
            // SYCL is to launch each kernel at once, and to give the size of each argument.
            arm_.environment["UR_L0_USE_IMMEDIATE_COMMANDLISTS"] = "1";
            arm_.environment["UR_L0_V2_DISABLE_ZE_LAUNCH_KERNEL_WITH_ARGS"] = "1";
        }
    }

    [[nodiscard]] const Arm& arm() const { return arm_; }
    [[nodiscard]] std::optional<CensusSource> source() const { return source_; }
    /// Once its programs have ended.
    [[nodiscard]] Trace read() const { return collector_ ? collector_->read() : Trace{}; }
    [[nodiscard]] std::string why_empty() const { return collector_->why_empty(); }

private:
    Arm arm_;
    std::optional<CensusSource> source_;
    std::unique_ptr<Collector> collector_;
};

TimeSpan window_of(const nlohmann::json& reply) {
    return {reply.at("start_ns"), reply.at("end_ns")};
}

class Recorder {
public:
    Recorder(const Arm& arm, const StepQuestion& question, const StartSession& start)
        : arm_(arm), question_(question), start_(start), load_(question.load) {
        const auto setting_or = [&](const auto& setting, int fallback) {
            return static_cast<int>(find(load_.settings, setting).value_or(fallback));
        };
        // A longer prompt is several steps. A sequence's first token also clears its recurrent state.
        const int room = std::min(setting_or(setting::ubatch, question.prompt),
                                  setting_or(setting::batch, question.prompt));
        tokens_ = std::max(1, std::min(question.prompt, room / setting_or(setting::sequences, 1)));
        position_ = std::max(setting_or(setting::depth, 0), question.prompt > 0 ? 0 : 1);
        if (load_.context > 0 && position_ + tokens_ > load_.context) {
            throw Error(ErrorKind::bad_input, fmt::format("{} positions do not fit a context of {}",
                                                          position_ + tokens_, load_.context));
        }
        load_.context = std::max(load_.context, position_ + std::max(tokens_, timed_tokens));
    }

    void record_graph() {
        const std::optional<std::string> asked = find(load_.settings, setting::devices);
        std::optional<Tracing> tracing;
        tracing.emplace(arm_, asked ? argument_source(*asked) : CensusSource::cupti);
        std::unique_ptr<Session> session = start_(tracing->arm(), load_);
        const Properties loaded = required(session->loaded(), arm_);
        const std::string devices = find(loaded, reported::devices).value_or("");
        source_ = argument_source(devices);
        if (source_ && source_ != tracing->source()) { // it had to load before it could tell its devices
            session.reset();
            session = start_(tracing.emplace(arm_, source_).arm(), load_);
            required(session->loaded(), arm_);
        }
        const nlohmann::json request{
            {"op", "graph"}, {"tokens", tokens_}, {"position", position_}, {"context", load_.context}};
        const auto reply = nlohmann::json::parse(required(session->inspect(request.dump()), arm_));
        session->finish(); // writes the trace
        step_.device = find(loaded, reported::gpu).value_or(devices);
        step_.tensors = analysis::read_tensors(reply.value("tensors", nlohmann::json::array()));
        if (!source_) {
            step_.why_untraced =
                names_cpu(devices) ? "it ran on the CPU" : "no tracer sees inside " + devices;
        } else if (const Trace trace = tracing->read(); !trace.problem().empty()) {
            step_.why_untraced = trace.problem();
        } else {
            step_.launches = trace.launches_with_arguments(window_of(reply));
            step_.why_untraced = step_.launches.empty() ? tracing->why_empty() : "";
        }
    }

    void replay_sites() {
        const Stopwatch watch;
        constexpr int most_rounds = 3;
        for (int round = 0; round < most_rounds && watch.seconds() < replaying_seconds; ++round) {
            const analysis::Account account(step_, question_.patterns);
            const std::vector<analysis::Replay> wanted = analysis::replays_wanted(account);
            replay(account.graph, wanted, watch);
            const bool is_settled =
                !step_.launches.empty() && account.nodes_that_are(analysis::Basis::uncertain) == 0;
            if (wanted.empty() || is_settled) {
                return;
            }
        }
    }

    /// Only a gain needs it, so only where kernels were timed.
    void time_step() {
        if (step_.launches.empty() || !step_.launches.front().nanoseconds) {
            return;
        }
        const Stopwatch loading;
        const std::unique_ptr<Session> session = start_(arm_, load_);
        required(session->loaded(), arm_);
        const double load_seconds = loading.seconds();
        const int steps = question_.prompt > 0 ? 1 : timed_tokens;
        const Work work{.test = question_.prompt > 0 ? Test{.prompt = tokens_} : Test{.generate = steps},
                        .position = position_,
                        .context = load_.context};
        constexpr std::size_t warm_ups = 3; // by then a GPU graph has been captured
        constexpr std::size_t fewest = 3;
        constexpr std::size_t most = 25;
        std::vector<double> samples;
        for (const Stopwatch watch;
             samples.size() < warm_ups + (watch.seconds() < timing_seconds ? most : fewest);) {
            samples.push_back(required(session->time(work), arm_) / steps);
        }
        samples.erase(samples.begin(), samples.begin() + warm_ups);
        const double median = median_of(samples);
        for (double& sample : samples) {
            sample = std::abs(sample - median);
        }
        constexpr double deviations_per_median_distance = 1.48;
        step_.timing = {median, 100 * deviations_per_median_distance * median_of(samples) / median,
                        load_seconds};
    }

    analysis::Step take() { return std::move(step_); }

private:
    struct Trial {
        analysis::Replay replay;
        analysis::Experiment experiment;
        std::optional<nlohmann::json> reply;
    };

    static double median_of(std::vector<double> samples) {
        std::ranges::sort(samples);
        return samples[samples.size() / 2];
    }

    /// In processes with no model, since a back end may abort over a graph that it has never met.
    void replay(const analysis::Graph& graph, const std::vector<analysis::Replay>& wanted,
                const Stopwatch& watch) {
        const bool is_traced = !step_.launches.empty();
        const Tracing tracing(arm_, is_traced ? source_ : std::nullopt);
        Load back_ends_only = load_;
        back_ends_only.model.clear();
        std::unique_ptr<Session> session;
        std::vector<Trial> trials;
        for (const analysis::Replay& replay : wanted) {
            session = session ? std::move(session) : start_(tracing.arm(), back_ends_only);
            if (watch.seconds() > replaying_seconds || !session->loaded()) {
                break;
            }
            session->limit_wait(replaying_seconds);
            const auto witness = is_traced ? analysis::Witness::tracer : analysis::Witness::canary;
            Trial& trial = trials.emplace_back(
                Trial{replay, analysis::experiment_on(graph, replay.nodes, replay.changes, witness)});
            const analysis::Tensor& last = graph[replay.nodes.back()];
            const std::vector<analysis::Id>& nodes = trial.experiment.nodes;
            const nlohmann::json request{
                {"op", "replay"},
                {"buffer", last.is_on_host() ? "CPU" : last.buffer},
                {"tensors", analysis::tensor_records(trial.experiment.tensors)},
                {"canaries", std::vector(nodes.begin(), is_traced ? nodes.begin() : nodes.end() - 1)}};
            if (const Outcome<std::string> reply = session->inspect(request.dump())) {
                trial.reply = nlohmann::json::parse(*reply);
            } else if (reply.failure().status != Status::unsupported) {
                session.reset();
            }
        }
        if (session) {
            session->finish();
        }
        const Trace trace = tracing.read(); // arguments are whole even where a crash has cut it off
        for (auto& [replay, experiment, reply] : trials) {
            if (reply && is_traced) {
                replay.fired = fired_by_trace(experiment, reply->at("weights"), reply->at("others"),
                                              trace.launches_with_arguments(window_of(*reply)));
            } else if (reply) {
                replay.fired =
                    fired_by_canary(experiment, reply->at("unwritten").get<std::vector<analysis::Id>>());
            }
            step_.replays.push_back(replay);
        }
    }

    const Arm& arm_;
    const StepQuestion& question_;
    const StartSession& start_;
    Load load_;
    int tokens_ = 1;
    int position_ = 0;
    std::optional<CensusSource> source_;
    analysis::Step step_;
};

} // namespace

analysis::Step record_step(const Arm& arm, const StepQuestion& question, const StartSession& start,
                           const std::function<void(const std::string& activity)>& tell) {
    Recorder recorder(arm, question, start);
    try {
        tell("tracing a step of " + arm.text);
        recorder.record_graph();
        tell("replaying sites on " + arm.text);
        recorder.replay_sites();
    } catch (const nlohmann::json::exception& error) {
        throw Error(ErrorKind::system, fmt::format("its worker's reply is malformed: {}", error.what()))
            .within(arm.text);
    }
    if (question.wants_gains) {
        tell("timing the step of " + arm.text);
        recorder.time_step();
    }
    return recorder.take();
}

} // namespace fuselab::bench
