// fuselab show: a stored run again, from the database alone.
#include "bench/cli/run_selection.hpp"
#include "bench/cli/subcommands.hpp"
#include "bench/config/values.hpp"

#include <memory>

namespace fuselab::bench {
namespace {

int show(const Invocation& invocation, bool in_full) {
    std::optional<std::int64_t> id;
    if (!invocation.operands.empty()) {
        id = parse_integer(invocation.operands.front(), 1);
    }
    return invocation.print_run(existing_store(invocation).load(id), in_full ? Detail::full : Detail::screen);
}

} // namespace

Subcommand show_command() {
    const auto in_full = std::make_shared<bool>();
    return {.name = "show",
            .summary = "Print a stored run again, finished or not",
            .examples = "  fuselab show\n  fuselab show 7 --format markdown",
            .operands = {.name = "RUN", .help = "Its number [the last]", .most = 1},
            .options = {{"full", "", "Every kernel, difference and setting", into(*in_full), Arity::toggle}},
            .run = [in_full](const Invocation& invocation) { return show(invocation, *in_full); }};
}

} // namespace fuselab::bench
