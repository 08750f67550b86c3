#include "bench/arms/arm_request.hpp"

#include "bench/arms/build/builder.hpp"
#include "bench/config/values.hpp"
#include "bench/core/shell_words.hpp"
#include "bench/system/command.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

Apply set_in(EnvironmentChanges& environment) {
    return [&environment](const std::string& text) {
        const std::size_t equals = text.find('=');
        if (equals == 0 || equals == std::string::npos || text.find(' ') < equals) {
            throw Error(ErrorKind::bad_input, fmt::format("'{}' is not NAME=VALUE", text));
        }
        environment[text.substr(0, equals)] = text.substr(equals + 1);
    };
}

Apply unset_in(EnvironmentChanges& environment) {
    return for_each_part([&environment](const std::string& name) {
        if (name.find('=') != std::string::npos) {
            throw Error(ErrorKind::bad_input, fmt::format("'{}' is not a variable's name alone", name));
        }
        environment[name] = std::nullopt;
    });
}

Options addition_options(const std::string& prefix, const std::string& whom, Additions& additions) {
    const Apply add_arguments = [&additions](const std::string& text) {
        std::ranges::copy(split_words(text), std::back_inserter(additions.arguments));
    };
    return {
        {prefix + "env", "K=V", "Set a variable for " + whom, set_in(additions.environment), Arity::additive},
        {prefix + "unset", "K", "Unset a variable for " + whom, unset_in(additions.environment),
         Arity::additive},
        {prefix + "args", "WORDS", "More arguments for " + whom + ", such as a fork's llama-bench flags",
         add_arguments, Arity::many}};
}

} // namespace

ArmText parse_arm(const std::string& text) {
    if (std::error_code ignored; text.find(':') == std::string::npos &&
                                 std::ranges::count(arm_kinds, text, &ArmKindDefinition::name) == 0 &&
                                 std::filesystem::is_directory(expand_home(text), ignored)) {
        throw Error(ErrorKind::bad_input, fmt::format("the arm '{}' has no kind", text),
                    fmt::format("did you mean 'dir:{}'?", text));
    }
    return read_arm(text);
}

std::vector<std::string> command_words(const std::string& line) {
    if (const std::string path = expand_home(line);
        path.find('/') != std::string::npos && find_program(path)) {
        return {path}; // whatever characters it holds
    }
    std::vector<std::string> words = split_words(line);
    const bool sets_variable = words.front().find('=') < words.front().find('/');
    if (sets_variable || line.find_first_of("|&;<>()$`*?~\n") != std::string::npos ||
        words.front() == "exit" || words.front() == "exec") {
        return through_shell(line);
    }
    return words;
}

Options arm_options(ArmRequest& request) {
    Options options{
        {"base", "ARM",
         "engine[:FUSIONS], dir:PATH, git:REF, pr:N, patch:FILE, worktree, worker:, cmd: or gbench:",
         into(request.bases), Arity::many},
        {"patch", "ARM", "The arm to judge; repeat it for several against one base", into(request.patches),
         Arity::many}};
    for (const Options& more : {addition_options("", "both arms", request.shared),
                                addition_options("base-", "the base", request.own.base),
                                addition_options("patch-", "the patch", request.own.patch)}) {
        options.insert(options.end(), more.begin(), more.end());
    }
    return options;
}

ArmRequest with_default_arms(ArmRequest request) {
    std::vector<std::string>& bases = request.bases;
    std::vector<std::string>& patches = request.patches;
    // Where a variable or a flag tells the sides apart, it is to be the only difference.
    const bool sides_differ = request.own.base != request.own.patch;
    const auto wants_fusions_compared = [&](const std::string& arm) {
        return !sides_differ && parse_arm(arm).kind == ArmKind::engine;
    };
    if (patches.empty()) {
        patches = bases.empty() || wants_fusions_compared(bases.front()) ? std::vector<std::string>{"engine"}
                                                                         : bases;
    }
    if (bases.empty() && wants_fusions_compared(patches.front())) {
        bases = {"engine:none"};
    } else if (bases.empty() && std::ranges::none_of(patches, needs_build)) {
        if (patches.size() > 1 && !sides_differ) {
            throw Error(ErrorKind::bad_input, "these patches have no base", "name one with --base");
        }
        bases = patches;
    }
    if (bases.size() > 1 && bases.size() != patches.size()) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("there are {} bases for {} patches", bases.size(), patches.size()),
                    "give one base, or one for each patch");
    }
    return request;
}

} // namespace fuselab::bench
