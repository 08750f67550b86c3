#include "bench/config/option.hpp"

#include "bench/config/llama_bench_advice.hpp"
#include "engine/base/spelling.hpp"
#include "engine/base/strings.hpp"

#include <algorithm>

namespace fuselab::bench {
namespace {

std::string opposite(const std::string& name) {
    return name.starts_with("no-") ? name.substr(3) : "no-" + name;
}

std::optional<Spelling> lookup(std::span<const Option> options, const std::string& typed) {
    const std::string flag = replaced(typed, "_", "-");
    for (const Option& option : options) {
        if (flag == "--" + option.name || std::ranges::count(option.aliases, flag) > 0) {
            return Spelling{&option};
        }
        if (option.arity == Arity::toggle && flag == "--" + opposite(option.name)) {
            return Spelling{&option, true};
        }
    }
    return std::nullopt;
}

Error unknown(std::string_view what, const std::string& typed, std::span<const std::string> known) {
    const bool is_one_letter = typed.size() <= 2; // any other letter is as near
    if (!is_one_letter && nearest_spelling(typed, known)) {
        return unknown_name(what, typed, known);
    }
    return {ErrorKind::bad_input, "unknown " + std::string(what) + " '" + typed + "'",
            "--help lists them all"};
}

std::vector<Assignment> in_working_order(std::span<const Assignment> assignments) {
    const auto goes_first = [](const Assignment& each) { return each.option->goes_first; };
    std::vector<Assignment> ordered;
    std::ranges::copy_if(assignments, std::back_inserter(ordered), goes_first);
    std::ranges::remove_copy_if(assignments, std::back_inserter(ordered), goes_first);
    return ordered;
}

void hand_over(const Assignment& assignment, const Apply& taker) {
    try {
        taker(assignment.value);
    } catch (const Error& error) {
        throw error.within(assignment.origin);
    }
}

} // namespace

void add_group(Options& options, const std::string& heading, Options more) {
    for (Option& option : more) {
        option.group = heading;
        options.push_back(std::move(option));
    }
}

Spelling find_flag(std::span<const Option> options, const std::string& flag) {
    if (const auto found = lookup(options, flag)) {
        return *found;
    }
    std::vector<std::string> known;
    for (const Option& option : options) {
        known.push_back("--" + option.name);
        known.insert(known.end(), option.aliases.begin(), option.aliases.end());
    }
    if (lookup(options, "--args")) { // a command that takes llama-bench's command line
        if (const std::optional<std::string> advice = llama_bench_advice(flag)) {
            throw Error(ErrorKind::bad_input, flag + " is llama-bench's own flag", *advice);
        }
        // Any other short flag is near, and means something else.
        if (!flag.starts_with("--") && !lookup(options, "-" + flag)) {
            throw Error(ErrorKind::bad_input, "unknown flag '" + flag + "'",
                        "--help lists them all, and --args='" + flag + " VALUE' passes a fork's own flag on");
        }
    }
    throw unknown("flag", flag, known);
}

Spelling find_key(std::span<const Option> options, const std::string& key) {
    for (const char* dashes : {"--", "-"}) {
        if (const auto found = lookup(options, dashes + lower_case(key))) {
            return *found;
        }
    }
    std::vector<std::string> known;
    for (const Option& option : options) {
        known.push_back(replaced(option.name, "-", "_"));
    }
    throw unknown("key", key, known);
}

std::vector<std::string> apply_all(std::span<const Assignment> profile, std::span<const Assignment> flags) {
    std::vector<Assignment> counted = in_working_order(profile);
    std::erase_if(counted, [&](const Assignment& assignment) {
        return assignment.option->arity != Arity::additive &&
               std::ranges::count(flags, assignment.option, &Assignment::option) > 0;
    });
    std::ranges::move(in_working_order(flags), std::back_inserter(counted));

    std::vector<std::string> settings;
    for (const Assignment& assignment : counted) {
        hand_over(assignment, assignment.option->apply);
        settings.push_back(assignment.option->name + "=" + assignment.value);
    }
    for (const Assignment& assignment : counted) {
        if (assignment.option->confirm) {
            hand_over(assignment, assignment.option->confirm);
        }
    }
    return settings;
}

void apply_settings(std::span<const std::string> settings, std::span<const Option> options) {
    for (const std::string& setting : settings) {
        const std::string flag = "--" + std::string(setting_name(setting));
        const Option* option = find_flag(options, flag).option;
        hand_over({option, setting.substr(setting.find('=') + 1), flag}, option->apply);
    }
}

std::string_view setting_name(std::string_view setting) {
    return setting.substr(0, setting.find('='));
}

} // namespace fuselab::bench
