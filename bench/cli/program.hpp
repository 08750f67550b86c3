// The program around the subcommands: the command line, the help, and errors as one line and an exit status.
#pragma once

#include "bench/cli/subcommand.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench {

/// `arguments` are without the program's name.
int run_program(std::vector<Subcommand> subcommands, const std::vector<std::string>& arguments);

} // namespace fuselab::bench
