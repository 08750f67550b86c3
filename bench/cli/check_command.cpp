// fuselab check: a run with nothing but its correctness checks. It takes run's options, and so its profiles.
#include "bench/cli/subcommands.hpp"
#include "bench/run/comparison.hpp"

#include <memory>

namespace fuselab::bench {

Subcommand check_command() {
    const auto request = std::make_shared<RunRequest>();
    const auto check = [request](const Invocation& invocation) {
        if (request->checks.kinds.empty()) {
            throw Error(ErrorKind::bad_input, "--checks none leaves nothing to check");
        }
        request->timing.skipped = true;
        request->census.skipped = request->census.skipped || request->census.expectations.empty();
        return invocation.print_outcome(run_comparison(completed(*request), invocation.context()));
    };
    return {.name = "check",
            .summary = "Check that a patch's output is still right, without timing it",
            .examples = "  fuselab check --base dir:build-old --patch dir:build -m model.gguf\n"
                        "  fuselab check --base engine:none --patch engine:glu --parity exact\n"
                        "  fuselab check --base dir:build-old --patch dir:build -m model.gguf --ops "
                        "RMS_NORM,MUL --speculate ngram",
            .operands = profile_operand(),
            .options = run_options(*request),
            .run = check};
}

} // namespace fuselab::bench
