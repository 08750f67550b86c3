#include "bench/arms/drivers/llama_server_flags.hpp"

#include "bench/arms/drivers/server_scenario.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

using Words = std::vector<std::string>;

constexpr const char* every_layer = "999";
constexpr const char* drafted_tokens = "7"; // with the last accepted one, the largest of the mat-vec batches

class FlagWriter {
public:
    FlagWriter(const Settings& settings, std::string_view help) : settings_(settings), help_(help) {}

    [[nodiscard]] bool knows(std::string_view text) const {
        return help_.find(text) != std::string_view::npos;
    }

    void add(const Words& more) { words_.insert(words_.end(), more.begin(), more.end()); }

    void add_if_known(const Words& more) {
        if (knows(more.front() + " ")) {
            add(more);
        }
    }

    /// The server takes commas where llama-bench takes slashes.
    void add_setting(const char* key, const char* flag, const std::string& fallback = {}) {
        std::string value = settings_.contains(key) ? to_text(settings_.at(key)) : fallback;
        std::ranges::replace(value, '/', ',');
        if (!value.empty()) {
            add({flag, value == "CPU" ? "none" : value});
        }
    }

    Words words() && { return std::move(words_); }

private:
    const Settings& settings_;
    std::string_view help_;
    Words words_;
};

void add_model_flags(FlagWriter& flags, const Settings& settings) {
    flags.add_setting(setting::devices.key, "--device");
    flags.add_setting(setting::tensor_split.key, "--tensor-split");
    flags.add_setting(setting::split_mode.key, "--split-mode", "layer");
    flags.add_setting(setting::gpu_layers.key, "-ngl", every_layer);
    flags.add_setting(setting::batch.key, "-b", "2048");
    flags.add_setting(setting::ubatch.key, "-ub", "512");
    flags.add_setting(setting::threads.key, "-t");
    flags.add_setting(setting::cache_type_k.key, "-ctk", "f16");
    flags.add_setting(setting::cache_type_v.key, "-ctv", "f16");

    const bool fused = find(settings, setting::flash_attention).value_or(true);
    if (flags.knows("--flash-attn [on")) {
        flags.add({"--flash-attn", fused ? "on" : "off"});
    } else if (fused) {
        flags.add({"--flash-attn"});
    }
    const bool mapped = find(settings, setting::mmap).value_or(true);
    if (flags.knows("--load-mode ")) {
        flags.add({"--load-mode", mapped ? "mmap" : "none"});
    } else if (!mapped) {
        flags.add({"--no-mmap"});
    }
}

/// Drafts have a fixed length and no threshold of confidence, so that both arms draft, and draft alike.
bool add_speculation(FlagWriter& flags, const std::string& speculation) {
    if (const std::string_view prefix = "draft:"; speculation.starts_with(prefix)) {
        flags.add({"--model-draft", speculation.substr(prefix.size()), "-ngld", every_layer});
        if (flags.knows("draft-simple")) {
            flags.add({"--spec-type", "draft-simple"});
        }
    } else {
        // The simple kind keeps nothing between requests, so a request gives the same tokens whenever it is
        // made.
        const std::string type = speculation == "ngram" ? "ngram-simple"
                                 : speculation == "mtp" ? "draft-mtp"
                                                        : speculation;
        if (!flags.knows("--spec-type") || !flags.knows(type)) {
            return false;
        }
        flags.add({"--spec-type", type});
        const std::string ngram =
            flags.knows("--spec-ngram-simple-size-n") ? "--spec-ngram-simple" : "--spec-ngram";
        flags.add_if_known({ngram + "-size-n", "3", ngram + "-size-m", drafted_tokens});
    }
    flags.add({flags.knows("--spec-draft-n-max") ? "--spec-draft-n-max" : "--draft-max", drafted_tokens});
    flags.add_if_known({"--draft-p-min", "0"});
    return true;
}

} // namespace

Outcome<Words> llama_server_flags(const Settings& settings, int positions_per_slot, std::string_view help) {
    const ServerScenario scenario = server_scenario(settings).value_or(ServerScenario{});
    FlagWriter flags(settings, help);
    flags.add({"--parallel", std::to_string(scenario.slots), "--ctx-size",
               std::to_string(scenario.slots * positions_per_slot)});
    add_model_flags(flags, settings);
    flags.add_if_known({"--fit", "off"});     // it would change settings to make the model fit
    flags.add_if_known({"--cache-ram", "0"}); // and keep prompts between requests
    flags.add_if_known({"--no-webui"});
    if (flags.knows("4: trace")) {
        flags.add({"--verbosity", "4"}); // the level at which it says where the weights went
    }
    if (scenario.speculates() && !add_speculation(flags, scenario.speculation)) {
        return Failure{Status::unsupported,
                       fmt::format("its llama-server has no speculation '{}'", scenario.speculation)};
    }
    return std::move(flags).words();
}

} // namespace fuselab::bench
