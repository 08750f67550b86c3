// fuselab run: one comparison, from arms to verdict.
#include "bench/cli/subcommands.hpp"
#include "bench/config/values.hpp"
#include "bench/run/comparison.hpp"
#include "bench/run/dry_run.hpp"
#include "bench/run/resume.hpp"

#include <memory>

namespace fuselab::bench {

namespace {

struct RunFlags {
    RunRequest request;
    bool is_dry = false;
    std::optional<std::string> resumed;
};

Options flags_of(RunFlags& flags) {
    Options options = run_options(flags.request);
    add_group(options, "Sweeps",
              {{"dry-run", "", "List the cells and estimate the time; start nothing", into(flags.is_dry),
                Arity::toggle},
               {.name = "resume",
                .value_name = "[RUN]",
                .help = "Go on with a stored run [the last]",
                .apply = into(flags.resumed),
                .implied = "last"}});
    return options;
}

int run_sweep(const RunFlags& flags, const Invocation& invocation) {
    if (flags.is_dry && flags.resumed) {
        throw Error(ErrorKind::bad_input, "--dry-run is for a new run",
                    "fuselab show lists the cells of a stored one");
    }
    if (flags.is_dry) {
        invocation.print(dry_run(completed(flags.request), invocation.database()));
        return 0;
    }
    const std::optional<Run> resumed =
        flags.resumed ? resume(*flags.resumed, invocation.context()) : std::nullopt;
    return invocation.print_outcome(resumed ? *resumed
                                            : run_comparison(completed(flags.request), invocation.context()));
}

} // namespace

Subcommand run_command() {
    const auto flags = std::make_shared<RunFlags>();
    return {.name = "run",
            .summary = "Compare a patch with its base: launch counts, output and speed",
            .examples =
                "  fuselab run\n"
                "  fuselab run add-rms-norm -m synth:llama-8b:q4_0\n"
                "  fuselab run --base dir:build-old --patch dir:build -m model.gguf -ub 128,512\n"
                "  fuselab run --patch dir:build --base-env GGML_CUDA_DISABLE_FUSION=1 -m model.gguf\n"
                "  fuselab run --repo ~/llama.cpp --patch git:my-fusion --like build -m model.gguf",
            .operands = profile_operand(),
            .options = flags_of(*flags),
            .run = [flags](const Invocation& invocation) { return run_sweep(*flags, invocation); }};
}

} // namespace fuselab::bench
