#include "bench/arms/arm_text.hpp"

#include "bench/config/values.hpp"
#include "bench/core/shell_words.hpp"
#include "bench/system/command.hpp"

#include <fmt/core.h>

namespace fuselab::bench {

ArmText parse_arm(const std::string& text) {
    const std::size_t colon = text.find(':');
    const bool has_colon = colon != std::string::npos;
    if (std::error_code ignored; !has_colon && text != "engine" && text != "worktree" &&
                                 std::filesystem::is_directory(expand_home(text), ignored)) {
        throw Error(ErrorKind::bad_input, fmt::format("the arm '{}' has no kind", text),
                    fmt::format("did you mean 'dir:{}'?", text));
    }
    ArmText arm{named<ArmKind>(text.substr(0, colon), "kind of arm"),
                has_colon ? text.substr(colon + 1) : ""};
    const bool may_stand_alone = arm.kind == ArmKind::engine || arm.kind == ArmKind::worktree;
    if ((has_colon || !may_stand_alone) && arm.detail.find_first_not_of(" \t\n") == std::string::npos) {
        throw Error(ErrorKind::bad_input, fmt::format("the arm '{}' needs something after a colon", text),
                    "see fuselab run --help");
    }
    return arm;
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

} // namespace fuselab::bench
