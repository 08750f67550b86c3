// fuselab census -- COMMAND: the launches of any program.
#include "bench/cli/subcommands.hpp"
#include "bench/config/values.hpp"
#include "bench/core/launch_changes.hpp"
#include "bench/core/run.hpp"
#include "bench/system/capture.hpp"
#include "bench/trace/collector.hpp"
#include "bench/trace/log_counter.hpp"
#include "bench/trace/options.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <memory>

namespace fuselab::bench {
namespace {

struct CensusRequest {
    std::optional<CensusSource> source;
    std::string range;
    int steps = 1;
    std::vector<std::string> log_patterns;
};

struct Counted {
    Exit exit;
    std::optional<Census> census;
    std::string why_not;
};

Exit run_showing_output(const Command& command, const std::function<void(std::string_view)>& on_line = {}) {
    const auto show = [&](std::string_view line) {
        fmt::print(stderr, "{}\n", line);
        if (on_line) {
            on_line(line);
        }
    };
    return capture(command, {.errors = ErrorStream::with_output, .output_limit_bytes = 0, .on_line = show})
        .exit;
}

Counted count_log_lines(const std::vector<std::string>& command, const CensusRequest& request) {
    const LogCounter counter(request.log_patterns);
    Census census{"log", request.steps};
    const Exit exit =
        run_showing_output({command}, [&](std::string_view line) { counter.count(line, census.launches); });
    return {exit, census};
}

Counted count_launches(const std::vector<std::string>& command, const CensusRequest& request) {
    const CensusSource source = request.source ? *request.source : source_for_machine();
    const std::unique_ptr<Collector> collector = make_collector(source);
    std::vector<std::string> launched = collector->launcher();
    launched.insert(launched.end(), command.begin(), command.end());
    const Exit exit = run_showing_output({launched, collector->injected({})}, [&](std::string_view line) {
        collector->hear(line);
        collector->hear("\n");
    });
    if (exit.signal != 0) {
        collector->note_killed();
    }
    const Trace trace = collector->read();
    if (!trace.problem().empty()) {
        return {.exit = exit, .why_not = trace.problem()};
    }
    LaunchCounts launches = trace.counts();
    if (launches.empty()) {
        return {.exit = exit,
                .why_not = collector->why_empty() +
                           (request.source ? "" : "; --source names another GPU interface")};
    }
    if (!request.range.empty()) {
        const std::vector<TimeSpan> spans = trace.ranges_named(request.range);
        if (spans.empty()) {
            return {.exit = exit,
                    .why_not = fmt::format("{} saw no NVTX range '{}'", name_of(source), request.range)};
        }
        launches = trace.counts(spans);
    }
    return {exit, Census{std::string(name_of(source)), request.steps, launches}};
}

Document counts_document(const Counted& counted) {
    if (!counted.census) {
        return {Heading{{"not measured", Tone::caution}, counted.why_not}};
    }
    const auto& [source, steps, launches] =
        std::tie(counted.census->source, counted.census->steps, counted.census->launches);
    std::vector<std::pair<std::string, std::int64_t>> rows(launches.begin(), launches.end());
    std::ranges::sort(rows, {}, [](const auto& row) { return std::pair(-row.second, row.first); });
    Table table{{{"launches", Align::right}, {"per step", Align::right}, {"kernel"}}};
    for (const auto& [kernel, count] : rows) {
        table.rows.push_back(
            {std::to_string(count), steps > 1 ? per_step(count, steps) : "", {kernel, Tone::code}});
    }
    const std::int64_t total = total_launches(launches);
    const std::string title = fmt::format("{} {}", total, counted_unit(source));
    return {Heading{{title, Tone::strong}, steps > 1 ? per_step(total, steps) + " a step" : ""}, table};
}

int take_census_of_command(const CensusRequest& request, const Invocation& invocation) {
    if (!find_program(invocation.operands.front())) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("there is no program '{}'", invocation.operands.front()));
    }
    const Counted counted = request.log_patterns.empty() ? count_launches(invocation.operands, request)
                                                         : count_log_lines(invocation.operands, request);
    nlohmann::ordered_json json{{"command", invocation.operands},
                                {"source", nullptr},
                                {"steps", request.steps},
                                {"kernels", nullptr},
                                {"warnings", nlohmann::json::array()}};
    if (!counted.exit.succeeded()) {
        const std::string warning = "the program " + counted.exit.describe();
        warn(warning);
        json["warnings"].push_back(warning);
    }
    if (counted.census) {
        json["source"] = counted.census->source;
        json["kernels"] = nlohmann::json::array();
        for (const auto& [kernel, count] : counted.census->launches) {
            json["kernels"].push_back({{"name", kernel}, {"count", count}});
        }
    } else {
        json["warnings"].push_back("not measured: " + counted.why_not);
    }
    invocation.print(counts_document(counted), json);
    if (!counted.census) {
        return exit_status(Verdict::not_measured);
    }
    return exit_status(counted.exit.succeeded() ? Verdict::passed : Verdict::broken);
}

} // namespace

Subcommand census_command() {
    const auto request = std::make_shared<CensusRequest>();
    return {.name = "census",
            .summary = "Count the kernel launches of any program",
            .examples = "  fuselab census -- build/bin/llama-bench -m model.gguf -p 0 -n 32\n"
                        "  fuselab census --range decode --steps 32 -- ./my-engine\n",
            .operands = {"COMMAND", "The program and its arguments, after --", 1,
                         std::numeric_limits<std::size_t>::max()},
            .options = {{"source", "SOURCE",
                         "cupti, level_zero, rocprofv3 or vulkan_ops; by default this machine's",
                         [request](const std::string& text) {
                             request->source = named<CensusSource>(text, "source");
                         }},
                        {"range", "NAME", "Count only inside NVTX ranges of this name", into(request->range)},
                        {"steps", "N", "Also show the counts divided by N", into(request->steps, 1)},
                        count_log_option(request->log_patterns)},
            .run = [request](const Invocation& invocation) {
                return take_census_of_command(*request, invocation);
            }};
}

} // namespace fuselab::bench
