// fuselab summary: all that is known of one patch, to paste into its pull request.
#include "bench/cli/run_selection.hpp"
#include "bench/cli/subcommands.hpp"
#include "bench/config/values.hpp"
#include "bench/report/pages/summary.hpp"

#include <memory>

namespace fuselab::bench {
namespace {

int summarise(const std::vector<std::string>& further, Invocation invocation) {
    std::vector<Store> stores = existing_stores(invocation, further);
    const Summary summary =
        summary_in(stores, invocation.operands.empty() ? "" : invocation.operands.front());
    invocation.format = invocation.format == Format::text ? Format::markdown : invocation.format;
    invocation.print(summary.answer);
    return exit_status(summary.verdict);
}

} // namespace

Subcommand summary_command() {
    const auto further = std::make_shared<std::vector<std::string>>();
    return {
        .name = "summary",
        .summary = "Write what all runs say of one patch, as markdown for its pull request",
        .examples = "  fuselab summary\n  fuselab summary my-fusion --with rtx4090.db",
        .operands = {.name = "PATCH",
                     .help = "A commit, a branch, an arm as it was typed, or a run's number [the last run's]",
                     .most = 1},
        .options = {{"with", "FILE", "Another database to gather from", into(*further), Arity::many}},
        .run = [further](const Invocation& invocation) { return summarise(*further, invocation); }};
}

} // namespace fuselab::bench
