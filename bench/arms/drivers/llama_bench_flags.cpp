#include "bench/arms/drivers/llama_bench_flags.hpp"

#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

namespace fuselab::bench {
namespace {

/// A setting that only the arms know is taken for a long flag of its name.
std::string flag_of(std::string key) {
    if (const AnySetting* known = setting::with_key(key);
        known != nullptr && !known->aliases.front().empty()) {
        return std::string(known->aliases.front());
    }
    std::ranges::replace(key, '_', '-');
    return "--" + key;
}

/// The line of the help that describes `flag`; empty when there is none.
std::string_view help_line(std::string_view help, const std::string& flag) {
    for (const char* end : {",", " "}) {
        if (const std::size_t place = help.find(" " + flag + end); place != std::string_view::npos) {
            return help.substr(place, help.find('\n', place) - place);
        }
    }
    return {};
}

/// A version that wants 0 or 1 takes "on" for off, and says nothing.
std::string spelt(const Value& value, std::string_view line) {
    const bool* on = std::get_if<bool>(&value);
    if (on != nullptr && line.find("on|off") == std::string_view::npos) {
        return *on ? "1" : "0";
    }
    return to_text(value);
}

/// What the worker does for an absent setting, which llama-bench must be told.
Settings pinned(Settings settings, std::string_view help) {
    constexpr std::int64_t all_layers = 999;
    settings.emplace(setting::gpu_layers.key, all_layers);
    settings.emplace(setting::mmap.key, true);
    if (find(settings, setting::devices) == "CPU") {
        settings[setting::gpu_layers.key] = std::int64_t{0};
        settings[setting::devices.key] = std::string("none");
        if (help_line(help, "-dev").empty()) {
            settings.erase(setting::devices.key);
        }
    }
    return settings;
}

/// A buffer is "CUDA0", "CUDA0_Split" or "Meta(CUDA0,CUDA1)". Some versions leave that list empty.
std::vector<std::string> gpus_under(std::string_view buffer, const std::vector<std::string>& joined) {
    if (!buffer.starts_with("Meta(")) {
        return {replaced(buffer, "_Split", "")};
    }
    const std::vector<std::string_view> named = split(trimmed(buffer.substr(4), "()"), ",");
    return named.front().empty() ? joined : std::vector<std::string>(named.begin(), named.end());
}

} // namespace

Outcome<std::vector<std::string>> llama_bench_flags(const Settings& settings, std::string_view help) {
    std::vector<std::string> words;
    for (const auto& [key, value] : pinned(settings, help)) {
        const AnySetting* known = setting::with_key(key);
        const std::string flag = flag_of(key);
        const std::string_view line = help_line(help, flag);
        if (key == setting::mmap.key && !help_line(help, "-lm").empty()) {
            words.insert(words.end(), {"-lm", value == Value(true) ? "mmap" : "none"});
        } else if (!line.empty() &&
                   (value != Value(std::string(setting::automatic)) || contains(line, "auto"))) {
            words.insert(words.end(), {flag, spelt(value, line)});
        } else if (known == nullptr || spelt(value, line) != known->without_flag) {
            return Failure{Status::unsupported, fmt::format("its llama-bench has no {} to set {} to {}", flag,
                                                            key, to_text(value))};
        }
    }
    return words;
}

std::string devices_in_llama_log(std::string_view log) {
    std::vector<std::string> gpus;
    std::vector<std::string> joined; // by -sm tensor, into one device: "- device 0: CUDA0"
    bool has_weights = false;
    std::istringstream lines{std::string(log)};
    for (std::string line; std::getline(lines, line);) {
        // "load_tensors: CUDA0 model buffer size = ..."; older builds have no "model".
        if (const std::size_t listed = line.find(": - device "); listed != std::string::npos) {
            const std::vector<std::string_view> words = split(std::string_view(line).substr(listed + 2), " ");
            joined.emplace_back(words.size() > 3 ? words[3] : "");
        }
        const std::size_t start = line.find("load_tensors:");
        if (start == std::string::npos || line.find(" buffer size") == std::string::npos) {
            continue;
        }
        std::string label;
        std::string buffer;
        std::istringstream(line.substr(start)) >> label >> buffer;
        has_weights = true;
        const bool is_host =
            buffer.starts_with("CPU") || buffer.ends_with("_Host") || buffer == "AMX" || buffer == "BLAS";
        for (const std::string& gpu : is_host ? std::vector<std::string>() : gpus_under(buffer, joined)) {
            if (std::ranges::count(gpus, gpu) == 0) {
                gpus.push_back(gpu);
            }
        }
    }
    return gpus.empty() ? (has_weights ? "CPU" : "") : fmt::to_string(fmt::join(gpus, "/"));
}

std::string first_gpu_in(std::string_view list) {
    int depth = 0;
    const auto ends_name = [&](char letter) {
        depth += letter == '(' ? 1 : letter == ')' ? -1 : 0;
        return letter == ',' && depth <= 0;
    };
    return {list.begin(), std::ranges::find_if(list, ends_name)};
}

} // namespace fuselab::bench
