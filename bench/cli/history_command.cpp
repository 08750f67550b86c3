// fuselab history: the stored runs, or a branch's trend.
#include "bench/cli/run_selection.hpp"
#include "bench/cli/subcommands.hpp"
#include "bench/config/values.hpp"
#include "bench/report/pages/history.hpp"
#include "bench/report/pages/run_plots.hpp"
#include "bench/report/pages/standing.hpp"
#include "bench/system/files.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <memory>

namespace fuselab::bench {
namespace {

struct HistoryRequest {
    ResultFilter filter;
    std::size_t limit = 20;
    bool as_trends = false;
    std::string plot;
};

void write_plot(const std::string& file, std::span<const Result> results) {
    const std::optional<std::string> svg = plot_history(trends_of(results));
    if (!svg) {
        throw Error(ErrorKind::bad_input,
                    "no measurement of these runs was timed twice, so there is nothing to plot",
                    "leave out --plot");
    }
    write_file(expand_home(file), *svg);
}

int history(HistoryRequest request, const Invocation& invocation) {
    if (!invocation.operands.empty()) {
        request.filter.branch = invocation.operands.front();
    }
    Store store = existing_store(invocation);
    const std::vector<std::int64_t> ids = ids_of(find_runs(store.database(), request.filter));
    const std::span shown(ids.data(), std::min(ids.size(), request.limit));
    std::vector<Result> results = list_results(store.database(), shown, request.filter);
    judge_each_patch(store, results);
    if (!request.plot.empty()) {
        write_plot(request.plot, results);
    }
    if (invocation.format == Format::json) {
        invocation.print({}, history_json(results));
        return 0;
    }
    Document document =
        request.as_trends || !request.filter.branch.empty() ? trend_tables(results) : run_list(results);
    if (ids.empty()) {
        document.emplace_back(Paragraph{{"no run matches"}});
    } else if (shown.size() < ids.size()) {
        document.emplace_back(
            Paragraph{{{fmt::format("the newest {} of {} runs; --limit shows more", shown.size(), ids.size()),
                        Tone::faint}}});
    }
    invocation.print(document, {});
    return 0;
}

} // namespace

Subcommand history_command() {
    const auto request = std::make_shared<HistoryRequest>();
    Options options{{"limit", "N", "The most runs to show [20]", into(request->limit, 1), Arity::one, {"-n"}},
                    {"trend", "", "Show each measurement over time, as for a BRANCH",
                     into(request->as_trends), Arity::toggle},
                    {"plot", "FILE", "Also draw the trends, as SVG", into(request->plot)}};
    add_group(options, "Which runs", filter_options(request->filter));
    return {.name = "history",
            .summary = "List stored runs, or show a branch's trend",
            .examples = "  fuselab history --gpu h100 --verdict slower --since 7d\n  fuselab history "
                        "my-fusion --test tg --plot trend.svg",
            .operands = {.name = "BRANCH",
                         .help = "A branch, or any patch as it was typed: pr:123, engine",
                         .most = 1},
            .options = std::move(options),
            .run = [request](const Invocation& invocation) { return history(*request, invocation); }};
}

} // namespace fuselab::bench
