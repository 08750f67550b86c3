// fuselab completion SHELL: the script with which a shell completes fuselab's commands, flags and values.
#include "bench/cli/subcommands.hpp"
#include "bench/system/files.hpp"
#include "bench/system/folders.hpp"

#include <fmt/format.h>

namespace fuselab::bench {
namespace {

enum class Shell { bash, zsh, fish };

constexpr std::array<std::string_view, 3> names_of(Shell) {
    return {"bash", "zsh", "fish"};
}

int print_script(const Invocation& invocation) {
    const auto shell = named<Shell>(invocation.operands.front(), "shell");
    write_output(read_file(support_file(fmt::format("share/fuselab/deploy/completion/{}", name_of(shell)))));
    return 0;
}

} // namespace

Subcommand completion_command() {
    return {.name = "completion",
            .summary = "Print the script that completes commands, flags and values in a shell",
            .examples = "  source <(fuselab completion bash)\n"
                        "  fuselab completion fish | source\n",
            .operands = {"bash|zsh|fish", "The shell", 1, 1},
            .run = print_script};
}

} // namespace fuselab::bench
