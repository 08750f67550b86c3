#include "bench/cli/subcommand.hpp"

#include "bench/report/pages/portable.hpp"
#include "bench/report/pages/summary.hpp"
#include "bench/report/wording.hpp"
#include "bench/system/command.hpp"
#include "bench/system/folders.hpp"
#include "bench/system/interrupt.hpp"

#include <nlohmann/json.hpp>
#include <unistd.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

Colour output_colour() {
    const bool refused =
        !environment_value("NO_COLOR").value_or("").empty() || environment_value("TERM") == "dumb";
    return isatty(STDOUT_FILENO) == 1 && !refused ? Colour::on : Colour::off;
}

} // namespace

std::filesystem::path Invocation::database() const {
    return chosen_database.empty() ? default_database() : std::filesystem::path(chosen_database);
}

void Invocation::print(const Document& document, const nlohmann::ordered_json& json) const {
    std::string text;
    switch (format) {
    case Format::text:
        text = to_terminal(document, output_colour());
        break;
    case Format::markdown:
        text = to_markdown(document);
        break;
    case Format::json:
        text = json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + '\n';
        break;
    }
    write_output(text);
}

int Invocation::print_run(const Run& run, Detail detail) const {
    const std::vector<Both<std::size_t>> pairs = pairs_of(run);
    if (format != Format::markdown || detail == Detail::full || pairs.empty()) {
        print(run_document(run, detail), run_json(run));
    } else if (const std::array patch{PatchInRun{&run, pairs.front()}}; pairs.size() == 1) {
        print(summary_of(patch).answer);
    } else {
        print(without_local_names(run_document(run, Detail::full), patch), {});
    }
    return exit_status(verdict_of(run));
}

int Invocation::print_outcome(const Run& run) const {
    if (isatty(STDOUT_FILENO) == 0) { // on a terminal the report shows them, on the same screen
        std::ranges::for_each(run.warnings, warn);
    }
    const int status = print_run(run);
    throw_if_interrupted();
    return status;
}

} // namespace fuselab::bench
