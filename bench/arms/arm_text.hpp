// What it takes this machine's files to tell about an arm's text.
#pragma once

#include "bench/core/arm_text.hpp"

#include <string>
#include <vector>

namespace fuselab::bench {

/// read_arm(), with a hint for a folder that was given without its kind.
ArmText parse_arm(const std::string& text);

/// The words of a user's own command. One that needs a shell, for a pipe or a variable, is given to sh.
std::vector<std::string> command_words(const std::string& line);

} // namespace fuselab::bench
