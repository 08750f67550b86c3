// fuselab import FILE...: other tools' output, read and printed.
#include "bench/cli/run_selection.hpp"
#include "bench/cli/subcommands.hpp"

#include <nlohmann/json.hpp>

#include <limits>

namespace fuselab::bench {
namespace {

int import_files(const Invocation& invocation) {
    const std::vector<ImportedFile> files = read_result_files(invocation.operands);
    invocation.print(document_of(files), json_of(files));
    for (const std::string& warning : warnings_of(files)) {
        warn(warning);
    }
    return 0;
}

} // namespace

Subcommand import_command() {
    return {.name = "import",
            .summary = "Read the output of llama-bench, a profiler, Google Benchmark or llama.cpp's checks",
            .examples = "  fuselab import bench.md kernels.csv\n"
                        "  llama-bench -m model.gguf -o sql | fuselab import - --format json\n",
            .operands = {"FILE", "Files in any of the forms; - is standard input", 1,
                         std::numeric_limits<std::size_t>::max()},
            .run = import_files};
}

} // namespace fuselab::bench
