// fuselab bisect GOOD BAD: the commit that lost speed, stopped a kernel firing or broke a check.
#include "bench/automation/bisect/bisection.hpp"
#include "bench/cli/subcommands.hpp"

#include <memory>

namespace fuselab::bench {

Subcommand bisect_command() {
    const auto runs = std::make_shared<RunTemplate>();
    return {.name = "bisect",
            .summary = "Find the commit that lost speed, stopped a kernel firing or broke a check",
            .examples = "  fuselab bisect b6000 master --repo ~/llama.cpp --like build -m model.gguf -p 0\n"
                        "  fuselab bisect v1 HEAD --profile gate.toml --expect-fires add_rms_norm_f32",
            .operands = {"GOOD BAD", "A good commit, and a later one that is bad", 2, 2},
            .options = runs->options(),
            .run = [runs](const Invocation& invocation) {
                const bisect::Finding found = bisect::find_commit(
                    *runs, {invocation.operands[0], invocation.operands[1]}, invocation.context());
                invocation.print(found.answer);
                return found.names_a_commit ? 0 : exit_status(Verdict::not_measured);
            }};
}

} // namespace fuselab::bench
