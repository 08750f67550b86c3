#include "bench/arms/drivers/llama_server.hpp"

#include "bench/arms/drivers/arm_process.hpp"
#include "bench/arms/drivers/arm_programs.hpp"
#include "bench/arms/drivers/llama_bench_flags.hpp"
#include "bench/arms/drivers/llama_server_flags.hpp"
#include "bench/arms/drivers/server_scenario.hpp"
#include "bench/arms/drivers/session.hpp"
#include "bench/arms/drivers/worker_replies.hpp"
#include "bench/system/descriptor.hpp"
#include "bench/system/http.hpp"
#include "engine/base/strings.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <sys/socket.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <future>
#include <random>

namespace fuselab::bench {
namespace {

/// One that the system has just found free.
int free_loopback_port() {
    const Descriptor listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_in address{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (!listener || bind(listener.get(), generic, size) != 0 ||
        getsockname(listener.get(), generic, &size) != 0) {
        throw errno_error("cannot find a free port on 127.0.0.1");
    }
    return ntohs(address.sin_port);
}

using Json = nlohmann::json;

constexpr int pattern_tokens = 8;
constexpr int room_for_drafts = 32;
constexpr double poll_seconds = 0.02;

class LlamaServer final : public ServerSession {
public:
    LlamaServer(const Arm& arm, const Load& load)
        : slots_(server_scenario(load.settings).value().slots), timeout_seconds_(load.timeout_seconds) {
        if (std::optional<Failure> failure = start(arm, load)) {
            loaded_ = *failure;
        }
    }

    Outcome<Properties> loaded() override {
        if (!loaded_) {
            loaded_ = wait_until_healthy();
            load_timer_.stop();
        }
        return *loaded_;
    }

    Usage usage() override { return process_ ? load_timer_.usage_of(*process_) : Usage{}; }

    Outcome<double> time(const Work& work) override {
        std::vector<std::vector<Token>> prompts(slots_);
        for (int slot = 0; slot < slots_; ++slot) {
            prompts[slot] = served_prompt(work.seed * slots_ + slot, work.position, vocab_);
        }
        const Outcome<std::vector<Completion>> completions = complete(prompts, work.test.generate + 1);
        if (!completions) {
            return completions.failure();
        }
        double seconds = 0;
        for (const Completion& completion : *completions) {
            seconds += completion.seconds_per_token * work.test.generate / slots_;
        }
        return std::isfinite(seconds) && seconds > 0 ? Outcome<double>(seconds)
                                                     : crash("it reported no decode time", process_->log());
    }

    Outcome<std::vector<Completion>> complete(std::span<const std::vector<Token>> prompts,
                                              int tokens) override {
        std::vector<Completion> completions;
        while (completions.size() < prompts.size()) {
            std::vector<std::future<HttpResponse>> responses;
            for (std::size_t next = completions.size();
                 next < prompts.size() && std::ssize(responses) < slots_; ++next) {
                const Json body{{"prompt", prompts[next]},
                                {"n_predict", tokens},
                                {"temperature", 0},
                                {"return_tokens", true},
                                {"cache_prompt", caches_prompts_},
                                {"ignore_eos", true}};
                responses.push_back(send("POST", "/completion", body.dump()));
            }
            for (std::future<HttpResponse>& response : responses) {
                const Outcome<Json> reply = receive(response);
                if (!reply) {
                    return reply.failure();
                }
                try {
                    completions.push_back(completion_of(*reply));
                } catch (const Json::exception& error) {
                    return crash(fmt::format("its reply is no completion: {}", error.what()),
                                 process_->log());
                }
            }
        }
        return completions;
    }

    void limit_wait(double seconds) override { timeout_seconds_ = std::min(timeout_seconds_, seconds); }

    std::optional<Failure> finish() override {
        constexpr double longest_exit_seconds = 30;
        if (!process_) {
            return std::nullopt;
        }
        if (!process_->output_ended()) {
            kill(process_->pid(), SIGINT);
        }
        const Exit exit = process_->wait(deadline_in(longest_exit_seconds));
        return exit.succeeded() || exit.signal == SIGINT
                   ? std::nullopt
                   : std::optional(coroner_.explain(exit, process_->log()));
    }

private:
    std::optional<Failure> start(Arm arm, const Load& load) {
        if (arm.build_failure) {
            return arm.build_failure;
        }
        const std::optional<std::filesystem::path> program = program_of(arm, "llama-server");
        if (!program) {
            return Failure{Status::unsupported, "it has no llama-server"};
        }
        arm.command = {*program};
        // With a key, no other user of this machine can talk to the server, or be taken for it.
        std::random_device random;
        key_ = fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
        arm.environment["LLAMA_API_KEY"] = key_;

        const Outcome<Captured> help = run_to_end(arm, {"--help"}, {.timeout_seconds = timeout_seconds_});
        if (!help) {
            return help.failure();
        }
        Outcome<std::vector<std::string>> flags = llama_server_flags(
            load.settings, load.context + served_prompt_tokens + room_for_drafts, help->output);
        if (!flags) {
            return flags.failure();
        }
        // Versions from before --spec-type draft only for requests that let them keep the prompt.
        caches_prompts_ = server_scenario(load.settings)->speculates() &&
                          help->output.find("--spec-type") == std::string::npos;
        port_ = free_loopback_port();
        flags->insert(flags->end(),
                      {"--model", load.model, "--host", "127.0.0.1", "--port", std::to_string(port_)});
        process_.emplace(command_of(arm, *flags));
        process_->watch_log(load.on_log);
        return std::nullopt;
    }

    [[nodiscard]] std::future<HttpResponse> send(const char* method, const char* path,
                                                 const std::string& body = {}) const {
        return std::async(
            std::launch::async, http_request,
            HttpRequest{method,
                        fmt::format("http://127.0.0.1:{}{}", port_, path),
                        {{"Authorization", "Bearer " + key_}, {"Content-Type", "application/json"}},
                        body,
                        timeout_seconds_});
    }

    /// The server's output is read meanwhile, or it would stall on a full pipe.
    void read_output() { process_->add_to_log(process_->read_some(deadline_in(poll_seconds))); }

    Outcome<Json> receive(std::future<HttpResponse>& pending) {
        const Deadline deadline = deadline_in(timeout_seconds_);
        while (pending.wait_for(std::chrono::seconds(0)) != std::future_status::ready &&
               !process_->output_ended()) {
            read_output();
        }
        try {
            const HttpResponse response = pending.get();
            Json reply = Json::parse(response.body, nullptr, false);
            if (response.succeeded() && reply.is_object()) {
                return reply;
            }
            return crash(fmt::format("llama-server answered {}: {:.200}", response.status, response.body),
                         process_->log());
        } catch (const Error& error) {
            read_output();
            if (process_->output_ended()) {
                return coroner_.explain(process_->wait(deadline_in(1)), process_->log());
            }
            const bool late = std::chrono::steady_clock::now() >= deadline;
            return Failure{late ? Status::timeout : Status::crashed, error.what(),
                           last_lines(process_->log(), 20)};
        }
    }

    Outcome<Json> get(const char* path) {
        std::future<HttpResponse> pending = send("GET", path);
        return receive(pending);
    }

    Outcome<Properties> wait_until_healthy() {
        const Deadline deadline = deadline_in(timeout_seconds_);
        for (Outcome<Json> health = get("/health"); !health; health = get("/health")) {
            if (process_->output_ended()) {
                return coroner_.explain(process_->wait(deadline_in(1)), process_->log());
            }
            if (std::chrono::steady_clock::now() > deadline) {
                return Failure{Status::timeout, "llama-server did not become ready; --timeout allows more",
                               last_lines(process_->log(), 20)};
            }
        }
        const Outcome<Json> models = get("/v1/models");
        if (!models) {
            return models.failure();
        }
        if (const Json vocab = models->value(Json::json_pointer("/data/0/meta/n_vocab"), Json());
            vocab.is_number_unsigned() && vocab > 0) {
            vocab_ = vocab;
        }
        Properties properties{{"vocab", vocab_}};
        if (const std::string devices = devices_in_llama_log(process_->log()); !devices.empty()) {
            properties[reported::devices.key] = devices;
        }
        return properties;
    }

    int slots_;
    double timeout_seconds_;
    bool caches_prompts_ = false;
    int port_ = 0;
    std::string key_;
    std::int64_t vocab_ = 256; // every vocabulary has these, should the server not say
    Coroner coroner_;
    LoadTimer load_timer_;
    std::optional<Process> process_;
    std::optional<Outcome<Properties>> loaded_;
};

int count_in(const Json& value) {
    if (!is_count(value, INT32_MAX)) {
        throw Json::out_of_range::create(0, value.dump() + " is no count", &value);
    }
    return value.get<int>();
}

} // namespace

Completion completion_of(const Json& reply) {
    const Json& timings = reply.at("timings");
    // The first token comes with the prompt, and the server's clock starts after it.
    const double steps = timings.at("predicted_n").get<double>() - 1;
    Completion completion{.seconds_per_token = timings.at("predicted_ms").get<double>() / 1000 / steps,
                          .drafted = count_in(timings.value("draft_n", Json(0U))),
                          .accepted = count_in(timings.value("draft_n_accepted", Json(0U)))};
    std::ranges::transform(reply.at("tokens").get_ref<const Json::array_t&>(),
                           std::back_inserter(completion.tokens), count_in);
    for (const Json& bias :
         reply.value(Json::json_pointer("/generation_settings/logit_bias"), Json::array())) {
        completion.banned.push_back(count_in(bias.at("token")));
    }
    return completion;
}

std::unique_ptr<ServerSession> start_llama_server(const Arm& arm, const Load& load) {
    return std::make_unique<LlamaServer>(arm, load);
}

std::vector<Token> served_prompt(std::uint64_t seed, int depth, std::int64_t vocab) {
    const std::vector<Token> pattern = random_tokens(seed, pattern_tokens, vocab);
    std::vector<Token> prompt = random_tokens(~seed, depth, vocab);
    for (int added = 0; added < served_prompt_tokens; added += pattern_tokens) {
        prompt.insert(prompt.end(), pattern.begin(), pattern.end());
    }
    return prompt;
}

} // namespace fuselab::bench
