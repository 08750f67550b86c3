#include "bench/arms/fork_flags.hpp"

#include "bench/core/settings.hpp"
#include "bench/system/capture.hpp"
#include "bench/system/files.hpp"
#include "bench/system/sha256.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace fuselab::bench {
namespace {

bool is_flag(const std::string& word) {
    return word.size() > 1 && word.front() == '-' && !is_digit(word[1]);
}

/// The worker sets these itself, or they have llama-bench choose its tests or load the model more than once.
bool is_llama_benchs_alone(const std::string& word) {
    constexpr std::array others{"-m", "-p", "-n", "-pg", "-fitt", "--fit-target"};
    const auto spells = [&](const AnySetting& known) {
        return word == fmt::format("--{}", known.flag) || std::ranges::count(known.aliases, word) > 0;
    };
    const bool is_range =
        !word.empty() && is_digit(word.front()) && contains(word, "-") && !contains(word, "e-");
    return is_range || contains(word, ",") || std::ranges::count(others, word) > 0 ||
           (is_flag(word) && std::ranges::any_of(setting::all, spells));
}

/// Where the pointers lie, which cannot be carried to another process.
std::string pointers_in(std::string parameters) {
    std::ranges::replace_if(parameters, [](char letter) { return letter != 'p'; }, '.');
    return parameters;
}

/// Two lines, for the model and the context. Empty when llama-bench did not get that far.
std::string parameters_for(const std::filesystem::path& program, const std::filesystem::path& probe,
                           std::span<const std::string> arguments, const Arm& arm) {
    constexpr double patience_seconds = 120;
    std::vector<std::string> words = arm.wrapper;
    words.insert(words.end(), {"env",
                               fmt::format("LD_PRELOAD={} {}", probe.string(),
                                           environment_value("LD_PRELOAD", arm.environment).value_or("")),
                               program});
    words.insert(words.end(), arguments.begin(), arguments.end());
    const Captured run = capture({words, arm.environment}, {.deadline = deadline_in(patience_seconds)});
    std::string parameters;
    for (const std::string_view line : split(run.output, "\n")) {
        if (line.starts_with("fuselab-model ") || line.starts_with("fuselab-context ")) {
            parameters += fmt::format("{}\n", line.substr(line.find(' ') + 1));
        }
    }
    return run.exit.succeeded() && std::ranges::count(parameters, '\n') == 2 ? parameters : "";
}

} // namespace

Outcome<ForkFlags> read_fork_flags(const Arm& arm, const LlamaBuild& build,
                                   std::span<const std::string> arguments, const WorkerToolchain& toolchain) {
    const auto refusal = [](const std::string& reason) { return Failure{Status::unsupported, reason}; };
    if (const auto word = std::ranges::find_if(arguments, is_llama_benchs_alone); word != arguments.end()) {
        return refusal(fmt::format("the argument {} cannot be given to a worker", *word));
    }
    const std::optional<std::filesystem::path> program = build.program("llama-bench");
    const Outcome<std::filesystem::path> probe = llama_bench_probe(build, toolchain);
    if (!program || !probe) {
        return program ? probe.failure() : refusal("it has arguments, and nothing to parse them");
    }
    const auto parameters = [&](std::span<const std::string> words) {
        return parameters_for(*program, *probe, words, arm);
    };
    const std::string plain = parameters({});
    const std::string whole = arguments.empty() ? plain : parameters(arguments);
    if (whole.empty() || pointers_in(whole) != pointers_in(plain)) {
        return refusal("the arguments do not come down to plain parameters of the library");
    }

    ForkFlags flags{probe->parent_path() / ("parameters-" + sha256(whole).substr(0, 16))};
    for (auto flag = arguments.begin(); flag != arguments.end();) {
        const auto next = std::find_if(flag + 1, arguments.end(), is_flag);
        std::vector<std::string> others(arguments.begin(), flag);
        others.insert(others.end(), next, arguments.end());
        flags.given.insert(*flag);
        if ((others.empty() ? plain : parameters(others)) != whole) {
            flags.carried.insert(*flag);
        }
        flag = next;
    }
    write_file(flags.parameters, whole);
    return flags;
}

} // namespace fuselab::bench
