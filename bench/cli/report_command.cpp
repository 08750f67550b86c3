// fuselab report: a markdown page for each GPU, with plots, and an index.
#include "bench/cli/run_selection.hpp"
#include "bench/cli/subcommands.hpp"
#include "bench/config/values.hpp"
#include "bench/report/pages/site.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <memory>

namespace fuselab::bench {
namespace {

struct ReportRequest {
    Selection selection;
    std::string folder = "results";
    std::vector<std::string> further_databases;
};

int report(ReportRequest request, const Invocation& invocation) {
    const std::filesystem::path folder = expand_home(request.folder);
    request.selection.runs = named_runs(invocation);
    if (!request.selection.runs.empty() && !request.further_databases.empty()) {
        throw Error(ErrorKind::bad_input, "each database numbers its own runs", "choose them with filters");
    }
    std::vector<Store> stores = existing_stores(invocation, request.further_databases);
    const Site site = build_site(stores, request.selection);
    write_site(site, folder);

    const std::string index = folder / "README.md";
    Table table{.columns = {{"page"}, {"GPU"}, {"runs"}}, .rows = {{{index, Tone::code}, "all"}}};
    nlohmann::ordered_json json{{"index", index}, {"pages", nlohmann::ordered_json::array()}};
    for (const GpuPage& page : site.pages) {
        const std::string file = folder / page.file;
        table.rows.push_back({{file, Tone::code}, page.gpu, fmt::to_string(fmt::join(page.runs, ", "))});
        json["pages"].push_back({{"gpu", page.gpu}, {"file", file}, {"runs", page.runs}});
    }
    invocation.print(invocation.format == Format::markdown ? site.index : Document{table}, json);
    return 0;
}

} // namespace

Subcommand report_command() {
    const auto request = std::make_shared<ReportRequest>();
    Options options{{"output",
                     "DIR",
                     "The folder to write [results]",
                     into(request->folder),
                     Arity::one,
                     {"-o", "--out"}},
                    {"limit", "N", "The most runs on one page [12]", into(request->selection.most_runs, 1)},
                    {"with", "FILE", "Another database, whose pages join the index",
                     into(request->further_databases), Arity::many}};
    add_group(options, "Which runs", filter_options(request->selection.filter));
    return {.name = "report",
            .summary = "Write a markdown page with plots for each GPU, and an index",
            .examples = "  fuselab report\n  fuselab report 7 9 -o for-review\n  fuselab report --arm "
                        "my-fusion --since 30d",
            .operands = {.name = "RUN",
                         .help = "Numbers of runs [the latest of each comparison]",
                         .most = std::numeric_limits<std::size_t>::max()},
            .options = std::move(options),
            .run = [request](const Invocation& invocation) { return report(*request, invocation); }};
}

} // namespace fuselab::bench
