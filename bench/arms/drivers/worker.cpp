#include "bench/arms/drivers/arm_process.hpp"
#include "bench/arms/drivers/drivers.hpp"
#include "bench/arms/drivers/server_scenario.hpp"
#include "bench/arms/drivers/worker_replies.hpp"
#include "bench/arms/workers/protocol/timed_work.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>
#include <utility>

namespace fuselab::bench {
namespace {

using Json = nlohmann::json;

constexpr int protocol_version = 1;
constexpr int usage_status = 2;
constexpr double grace_seconds = 2;

Arm writing_to(const Outbox& outbox, Arm arm) {
    arm.environment = outbox.shown_in(arm.environment);
    return arm;
}

bool is_full(const std::filesystem::path& folder) {
    constexpr std::uintmax_t a_row_bytes = 1U << 20U;
    std::error_code unknown;
    return std::filesystem::space(folder, unknown).available < a_row_bytes && !unknown;
}

/// In a served cell it stands in for a llama-server with one slot, and is timed on the same prompt.
class WorkerSession final : public ServerSession {
public:
    WorkerSession(const Arm& arm, const Load& load)
        : process_(command_of(writing_to(outbox_, arm))),
          timeout_seconds_(load.timeout_seconds),
          is_served_(server_scenario(load.settings)),
          on_timed_(load.on_timed) {
        process_.watch_log(load.on_log);
        Json request{{"op", "load"},
                     {"protocol", protocol_version},
                     {"model", load.model},
                     {"context", load.context + (is_served_ ? served_prompt_tokens : 0)}};
        for (const auto& [key, value] : load.settings) {
            request.emplace(key, std::visit([](const auto& each) { return Json(each); }, value));
        }
        send(request);
    }

    ~WorkerSession() override {
        try {
            process_.wait(grace_);
        } catch (...) { // NOLINT(bugprone-empty-catch): interrupted, so it is killed at once
        }
    }

    Outcome<Properties> loaded() override {
        if (!loaded_) {
            loaded_ = receive(read_load_reply);
            load_timer_.stop();
        }
        return *loaded_;
    }

    Outcome<double> time(const Work& work) override {
        const auto asked = std::chrono::steady_clock::now();
        send(is_served_ ? served_request(work)
                        : Json{{"op", "time"},
                               {"prompt", work.test.prompt},
                               {"generate", work.test.generate},
                               {"position", work.position},
                               {"seed", work.seed},
                               {"context", work.context}});
        Outcome<TimeReply> reply = receive(read_time_reply);
        if (!reply) {
            return reply.failure();
        }
        if (on_timed_) {
            const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - asked;
            on_timed_({work.test, reply->seconds, waited.count()});
        }
        const std::int64_t rows = (work.test.prompt > 0 ? 1 : 0) + work.test.generate;
        if (rows > 0 && std::ssize(reply->sample) == rows * sample_width) {
            samples_.push_back({work, std::move(reply->sample)});
        }
        return reply->seconds;
    }

    std::vector<Sample> take_samples() override { return std::exchange(samples_, {}); }

    Outcome<std::vector<Token>> generate(std::span<const Token> prompt, int tokens) override {
        send({{"op", "generate"}, {"prompt", std::vector(prompt.begin(), prompt.end())}, {"tokens", tokens}});
        return receive(read_tokens_reply);
    }

    Outcome<std::vector<Completion>> complete(std::span<const std::vector<Token>> prompts,
                                              int tokens) override {
        std::vector<Completion> completions;
        for (const std::vector<Token>& prompt : prompts) {
            send({{"op", "generate"}, {"prompt", prompt}, {"tokens", tokens}});
            Outcome<Completion> completion = receive(read_completion_reply);
            if (!completion) {
                return completion.failure();
            }
            completions.push_back(std::move(*completion));
        }
        return completions;
    }

    Outcome<std::vector<Token>> tokenize(std::string_view text) override {
        send({{"op", "tokenize"}, {"text", text}});
        return receive(read_tokens_reply);
    }

    Outcome<LogitsFile> logits(const LogitsRequest& wanted) override {
        const std::filesystem::path name = "logits.f32";
        Json request{{"op", "logits"},
                     {"tokens", wanted.tokens},
                     {"batch", wanted.batch},
                     {"file", outbox_.path() / name}};
        if (!wanted.prefix.empty()) {
            request["prefix"] = wanted.prefix;
        }
        if (wanted.last) {
            request["last"] = *wanted.last;
        }
        if (wanted.context > 0) {
            request["context"] = wanted.context;
        }
        if (wanted.sequences > 1) {
            request["sequences"] = wanted.sequences;
        }
        if (wanted.cut) {
            request["cut"] = name_of(*wanted.cut);
        }
        send(request);
        const Outcome<LogitsShape> shape = receive(read_logits_reply);
        std::optional<OutboxFile> file = outbox_.open(name);
        outbox_.remove(name);
        const bool is_whole = shape && file && file->size() >= sizeof(float) * shape->rows * shape->vocab;
        if (!is_whole && file && is_full(outbox_.path())) {
            return Failure{.status = Status::unsupported,
                           .message = "the temporary folder is full; set TMPDIR to one with room",
                           .lost = true};
        }
        if (!shape) {
            return shape.failure();
        }
        if (!file) {
            return crash("it wrote no file of logits", process_.log());
        }
        return LogitsFile{*shape, std::move(*file)};
    }

    Outcome<LaunchCounts> census() override {
        send({{"op", "census"}});
        constexpr double patience_seconds = 10; // it has only to report, and may do so under another key
        const double usual = std::exchange(timeout_seconds_, std::min(timeout_seconds_, patience_seconds));
        Outcome<LaunchCounts> counts = receive(read_census_reply);
        timeout_seconds_ = usual;
        return counts;
    }

    Outcome<std::string> inspect(const std::string& request) override {
        process_.write(request + '\n');
        return receive(read_inspection_reply);
    }

    Usage usage() override { return load_timer_.usage_of(process_); }

    void limit_wait(double seconds) override { timeout_seconds_ = std::min(timeout_seconds_, seconds); }

    void dismiss() override {
        process_.close_input();
        grace_ = deadline_in(grace_seconds);
    }

    std::optional<Failure> finish() override {
        constexpr double longest_exit_seconds = 60;
        process_.close_input();
        const Exit exit = process_.wait(deadline_in(std::min(timeout_seconds_, longest_exit_seconds)));
        return exit.succeeded() ? std::nullopt : std::optional(coroner_.explain(exit, process_.log()));
    }

private:
    /// The first token comes with the prompt, and is not timed.
    [[nodiscard]] Json served_request(const Work& work) {
        const std::int64_t vocab = find<std::int64_t>(*loaded(), "vocab").value_or(1);
        return {{"op", "generate"},
                {"prompt", served_prompt(work.seed, work.position, vocab)},
                {"tokens", work.test.generate + 1},
                {"force", true}};
    }

    void send(const Json& request) {
        process_.write(request.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
    }

    template <class Answer>
    Outcome<Answer> receive(WorkerReply<Answer> (*read)(std::string_view line, std::string_view log)) {
        const Deadline deadline = deadline_in(timeout_seconds_);
        while (const std::optional<std::string> line = process_.read_line(deadline)) {
            if (line->size() >= Process::line_limit_bytes) {
                return crash(fmt::format("it wrote a line of {} MiB or more, which is the limit",
                                         Process::line_limit_bytes >> 20U),
                             process_.log());
            }
            if (WorkerReply<Answer> reply = read(without_progress(*line), process_.log())) {
                return std::move(*reply);
            }
            process_.add_to_log(*line + '\n');
        }
        return silence();
    }

    Failure silence() {
        const bool is_hung = !process_.output_ended();
        const Exit exit = process_.wait(deadline_in(is_hung ? 0 : grace_seconds));
        Failure failure = coroner_.explain(exit, process_.log());
        if (is_hung) {
            failure.status = Status::timeout;
            failure.message = fmt::format("no reply in {:.4g} s; --timeout allows more", timeout_seconds_);
        } else if (!loaded_ && exit.code == usage_status) {
            failure.bad_input = true;
            failure.message += failure.log_tail.empty() ? "" : ": " + last_lines(failure.log_tail, 1);
        }
        return failure;
    }

    Coroner coroner_;
    LoadTimer load_timer_;
    Outbox outbox_;
    Process process_;
    double timeout_seconds_;
    bool is_served_;
    std::function<void(const SelfTiming&)> on_timed_;
    Deadline grace_{}; // how long the destructor waits
    std::optional<Outcome<Properties>> loaded_;
    std::vector<Sample> samples_;
};

} // namespace

std::unique_ptr<ServerSession> start_worker(const Arm& arm, const Load& load) {
    return std::make_unique<WorkerSession>(arm, load);
}

} // namespace fuselab::bench
