#include "bench/arms/drivers/llama_server_flags.hpp"

#include "bench/arms/drivers/server_scenario.hpp"
#include "bench/core/speculation.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

using Words = std::vector<std::string>;

constexpr const char* every_layer = "999";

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

    flags.add_setting(setting::main_gpu.key, "-mg");
    if (const std::optional<std::string> rules = find(settings, setting::tensor_overrides)) {
        flags.add({"--override-tensor", replaced(*rules, ";", ",")});
    }
    if (find(settings, setting::cpu_expert_layers) > 0) {
        flags.add_setting(setting::cpu_expert_layers.key, "--n-cpu-moe");
    }
    if (find(settings, setting::cache_on_cpu) == true) {
        flags.add({"--no-kv-offload"});
    }
    if (const std::optional<std::string> adapter = find(settings, setting::lora)) {
        flags.add({"--lora", *adapter});
    }

    const bool fused = find(settings, setting::flash_attention).value_or(true);
    if (flags.knows("--flash-attn [on")) {
        flags.add_setting(setting::flash_attention.key, "--flash-attn", "on");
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

/// A setting that this server cannot be told.
std::optional<std::string> untellable_key(const FlagWriter& flags, const Settings& settings) {
    for (const auto& [key, value] : settings) {
        const bool is_scenario = key == setting::server_slots.key || key == setting::speculation.key;
        if ((setting::with_key(key) == nullptr && !is_scenario && key != "verbose") ||
            key == setting::logical_devices.key || key == setting::memory_cap.key ||
            (key == setting::sequences.key && value != Value(std::int64_t{1})) ||
            (key == setting::cpu_expert_layers.key && value != Value(std::int64_t{0}) &&
             !flags.knows("--n-cpu-moe")) ||
            (key == setting::flash_attention.key && !std::holds_alternative<bool>(value) &&
             !flags.knows("--flash-attn [on"))) {
            return key;
        }
    }
    return std::nullopt;
}

/// Drafts have a fixed length and no threshold of confidence, so that both arms draft, and draft alike.
bool add_speculation(FlagWriter& flags, const std::string& speculation) {
    const std::optional<MtpSpeculation> mtp = parse_mtp(speculation);
    const std::string drafted_tokens = std::to_string(mtp ? mtp->depth : usual_draft_depth);
    if (mtp && mtp->forced_percent) {
        return false;
    }
    if (const std::string_view prefix = "draft:"; speculation.starts_with(prefix)) {
        flags.add({"--model-draft", speculation.substr(prefix.size()), "-ngld", every_layer});
        if (flags.knows("draft-simple")) {
            flags.add({"--spec-type", "draft-simple"});
        }
    } else {
        // The simple kind keeps nothing between requests, so a request gives the same tokens whenever it is
        // made.
        const std::string type = speculation == "ngram" ? "ngram-simple" : mtp ? "draft-mtp" : speculation;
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
    if (const std::optional<std::string> key = untellable_key(flags, settings)) {
        return Failure{Status::unsupported, fmt::format("its llama-server cannot be told {}", *key)};
    }
    flags.add({"--parallel", std::to_string(scenario.slots), "--ctx-size",
               std::to_string(scenario.slots * positions_per_slot)});
    add_model_flags(flags, settings);
    flags.add_if_known({"--fit", "off"});     // it would change settings to make the model fit
    flags.add_if_known({"--cache-ram", "0"}); // and keep prompts between requests
    flags.add_if_known({"--no-webui"});
    if (flags.knows("4: trace") || flags.knows("--spec-draft-n-max")) { // the help of some is out of date
        flags.add({"--verbosity", "4"}); // the level at which it says where the weights went
    }
    if (scenario.speculates() && !add_speculation(flags, scenario.speculation)) {
        return Failure{Status::unsupported,
                       fmt::format("its llama-server has no speculation '{}'", scenario.speculation)};
    }
    return std::move(flags).words();
}

} // namespace fuselab::bench
