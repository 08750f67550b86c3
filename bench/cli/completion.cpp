#include "bench/cli/completion.hpp"

#include "bench/arms/arm_request.hpp"
#include "bench/arms/engine_names.hpp"
#include "bench/checks/options.hpp"
#include "bench/config/profile.hpp"
#include "bench/config/values.hpp"
#include "bench/core/verdict.hpp"
#include "bench/trace/collector.hpp"

#include <algorithm>

namespace fuselab::bench {
namespace {

using Candidates = std::vector<std::string>;

template <NamedEnum Enum>
Candidates words_of() {
    const auto names = names_of(Enum{});
    return {names.begin(), names.end()};
}

/// Each of them after what has been typed of a list, up to its last separator.
Candidates next_in_list(Candidates items, const std::string& typed, const char* separators) {
    for (std::string& item : items) {
        item.insert(0, typed.substr(0, typed.find_last_of(separators) + 1));
    }
    return items;
}

Candidates fusion_candidates(const std::string& typed) {
    Candidates names = fusions_named({"all"});
    names.insert(names.end(), {"all", "none"});
    return next_in_list(names, typed, ":,-");
}

Candidates arm_candidates(const std::string& typed) {
    if (detail_of(typed, ArmKind::engine) == std::nullopt || typed.find(':') == std::string::npos) {
        Candidates kinds;
        for (const ArmKindDefinition& kind : arm_kinds) {
            kinds.push_back(std::string(kind.name) + (kind.stands_alone ? "" : ":"));
        }
        return kinds;
    }
    return fusion_candidates(typed);
}

/// `kind` is the value's name in the help.
Candidates value_candidates(const std::string& kind, const std::string& typed) {
    if (kind == "ARM") {
        return arm_candidates(typed);
    }
    if (kind == "FUSIONS") {
        return fusion_candidates(typed);
    }
    if (kind == "CHECKS") {
        Candidates checks = check_names();
        checks.emplace_back("none");
        return next_in_list(checks, typed, ",");
    }
    if (kind == "VERDICT") {
        return words_of<Verdict>();
    }
    if (kind == "SOURCE") {
        return words_of<CensusSource>();
    }
    if (kind == "PROFILE") {
        return shipped_profiles();
    }
    if (kind == "MODEL") {
        return typed.starts_with("syn") ? synthetic_names() : Candidates{};
    }
    return kind.find('|') == std::string::npos ? Candidates{} : split_list(kind, '|');
}

const Option* option_awaiting_value(const Subcommand& subcommand, const std::string& flag) {
    try {
        const Option* option = find_flag(subcommand.options, flag).option;
        return option->arity == Arity::toggle ? nullptr : option;
    } catch (const Error&) { // not a flag
        return nullptr;
    }
}

Candidates candidates_in(const Subcommand& subcommand, const std::string& before, const std::string& typed) {
    if (const Option* option = option_awaiting_value(subcommand, before)) {
        return value_candidates(option->value_name, typed);
    }
    if (!typed.starts_with('-')) {
        return value_candidates(before == subcommand.name ? subcommand.operands.name : "MODEL", typed);
    }
    const std::size_t equals = typed.find('=');
    if (const Option* option = option_awaiting_value(subcommand, typed.substr(0, equals));
        option != nullptr && equals != std::string::npos) {
        return next_in_list(value_candidates(option->value_name, typed.substr(equals + 1)), typed, "=");
    }
    Candidates flags{"--help"};
    for (const Option& option : subcommand.options) {
        flags.push_back("--" + option.name);
    }
    return flags;
}

Candidates all_candidates(std::span<const Subcommand> subcommands, std::span<const std::string> words) {
    const std::span finished = words.first(words.size() - 1);
    for (const std::string& word : finished) {
        if (const auto chosen = std::ranges::find(subcommands, word, &Subcommand::name);
            chosen != subcommands.end()) {
            return candidates_in(*chosen, finished.back(), words.back());
        }
    }
    if (words.back().starts_with('-')) {
        return {"--help", "--version"};
    }
    Candidates names{"help"};
    std::ranges::transform(subcommands, std::back_inserter(names), &Subcommand::name);
    std::erase(names, "job"); // which only fuselab itself starts
    return names;
}

} // namespace

std::vector<std::string> completions(std::span<const Subcommand> subcommands,
                                     std::span<const std::string> words) {
    if (words.empty()) {
        return {};
    }
    Candidates candidates = all_candidates(subcommands, words);
    std::erase_if(candidates, [&](const std::string& each) { return !each.starts_with(words.back()); });
    std::ranges::sort(candidates);
    return candidates;
}

} // namespace fuselab::bench
