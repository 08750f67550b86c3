// fuselab compare BASE_FILE PATCH_FILE: two files of results, row against row.
#include "bench/cli/run_selection.hpp"
#include "bench/cli/subcommands.hpp"
#include "bench/config/values.hpp"
#include "bench/core/run.hpp"
#include "bench/report/file_comparison.hpp"

#include <nlohmann/json.hpp>

#include <memory>

namespace fuselab::bench {
namespace {

int compare_files(compare::CompareOptions options, const Invocation& invocation) {
    const std::vector<ImportedFile> files = read_result_files(invocation.operands);
    if (files.size() == 1) {
        options.parts = compare::parts_within(files[0].results, options.parts);
    }
    const compare::Comparison comparison =
        compare::compare_results({files.front().results, files.back().results}, options);
    invocation.print(document_of(comparison), json_of(comparison));
    for (const std::string& warning : comparison.warnings) {
        warn(warning);
    }
    return exit_status(comparison.verdict);
}

} // namespace

Subcommand compare_command() {
    const auto options = std::make_shared<compare::CompareOptions>();
    return {.name = "compare",
            .summary = "Compare two files of results that you already have",
            .examples = "  fuselab compare master.md branch.md\n"
                        "  fuselab compare --ignore fa without.json with.json\n"
                        "  fuselab compare bisect.log --base-part 1 --patch-part 2\n",
            .operands = {"BASE_FILE PATCH_FILE",
                         "Two files that `import` reads, or one that holds both sides", 1, 2},
            .options = {{"ignore", "SETTING", "Match rows although this setting differs: it is the change",
                         for_each_part(into(options->ignored)), Arity::many},
                        {"base-part", "N", "Take only this part of the base file, as `import` numbers them",
                         into(options->parts.base, 1)},
                        {"patch-part", "N", "The same for the patch file", into(options->parts.patch, 1)},
                        {"pool", "", "Take a file's parts as starts of one build, though they state none",
                         into(options->pool), Arity::toggle}},
            .run = [options](const Invocation& invocation) { return compare_files(*options, invocation); }};
}

} // namespace fuselab::bench
