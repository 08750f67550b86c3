#include "bench/core/differences.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <span>

namespace fuselab::bench {
namespace {

using Texts = std::map<std::string, std::string>;

std::string_view file_name(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

Texts environment_of(const Arm& arm) {
    Texts texts;
    for (const auto& [name, value] : arm.environment) {
        texts[name] = !value ? "(unset)" : value->empty() ? "(empty)" : *value;
    }
    return texts;
}

Texts arguments_of(const Arm& arm) {
    const auto arguments = std::span(arm.command).subspan(arm.command.empty() ? 0 : 1);
    return {{"arguments", fmt::to_string(fmt::join(arguments, " "))},
            {"wrapper", fmt::to_string(fmt::join(arm.wrapper, " "))}};
}

/// By name without a library's version, so that two builds' files meet.
Texts files_of(const Arm& arm) {
    Texts sums;
    for (const auto& [path, sum] : arm.files) {
        const std::string_view name = file_name(path);
        const std::size_t version = name.find(".so.");
        std::string& entry =
            sums[std::string(version == std::string_view::npos ? name : name.substr(0, version + 3))];
        entry += (entry.empty() ? "" : " ") + sum;
    }
    return sums;
}

void add_differences(std::vector<Difference>& result, DifferenceKind kind, const Both<Texts>& texts) {
    std::map<std::string, Both<std::string>> merged;
    for (const Side side : both_sides) {
        for (const auto& [what, value] : texts[side]) {
            merged[what][side] = value;
        }
    }
    for (const auto& [what, values] : merged) {
        if (values.base != values.patch) {
            result.push_back({kind, what, values});
        }
    }
}

} // namespace

std::vector<Difference> differences(const Arm& base, const Arm& patch) {
    std::vector<Difference> result;
    add_differences(result, DifferenceKind::environment, {environment_of(base), environment_of(patch)});
    if (base.build_failure || patch.build_failure) {
        Both<Texts> facts{base.facts, patch.facts}; // a failed build never learnt some of them
        for (const Side side : both_sides) {
            if ((side == Side::base ? patch : base).build_failure) {
                std::erase_if(facts[side],
                              [&](const auto& fact) { return !facts[other(side)].contains(fact.first); });
            }
        }
        add_differences(result, DifferenceKind::fact, facts);
        return result;
    }
    add_differences(result, DifferenceKind::arguments, {arguments_of(base), arguments_of(patch)});
    add_differences(result, DifferenceKind::fact, {base.facts, patch.facts});
    add_differences(result, DifferenceKind::file, {files_of(base), files_of(patch)});
    return result;
}

bool are_identical(const Arm& base, const Arm& patch) {
    return !base.files.empty() && files_of(base) == files_of(patch) &&
           base.environment == patch.environment && arguments_of(base) == arguments_of(patch);
}

bool is_llama_library(std::string_view path) {
    return file_name(path).starts_with("libllama") || file_name(path).starts_with("libggml");
}

} // namespace fuselab::bench
