// fuselab job: the far end of --on and --parallel.
#include "bench/cli/subcommands.hpp"
#include "bench/run/job.hpp"

namespace fuselab::bench {

Subcommand job_command() {
    return {
        .name = "job",
        .summary = "Run cells for `fuselab run --on`, which starts this itself",
        .operands = {.name = "FOLDER", .help = "Holds the order of a batch job [standard input]", .most = 1},
        .run = [](const Invocation& invocation) {
            serve_job(invocation.operands.empty() ? "" : invocation.operands.front());
            return 0;
        }};
}

} // namespace fuselab::bench
