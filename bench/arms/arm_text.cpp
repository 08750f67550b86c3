#include "bench/arms/arm_text.hpp"

#include "bench/config/values.hpp"
#include "bench/core/shell_words.hpp"
#include "bench/system/command.hpp"

#include <fmt/core.h>

namespace fuselab::bench {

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

} // namespace fuselab::bench
