// fuselab calibrate: an arm against itself, which shows this machine's noise.
#include "bench/cli/subcommands.hpp"
#include "bench/config/values.hpp"
#include "bench/measure/stats/stopping_rule.hpp"
#include "bench/report/conditions.hpp"
#include "bench/report/json_values.hpp"
#include "bench/report/wording.hpp"
#include "bench/run/comparison.hpp"
#include "bench/system/interrupt.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

namespace fuselab::bench {
namespace {

/// What a cell's rounds took on the clock, with the cells that shared them.
struct Pace {
    double seconds = 0;
    int rounds = 0;
    std::size_t sharers = 1;
};

struct Finding {
    std::optional<double> noise_percent;
    std::optional<double> round_seconds;
    std::optional<double> minute_percent;
};

Finding finding_of(const Run& run, const Cell& cell, const Pace& pace) {
    if (!cell.timed() || pace.rounds == 0) {
        return {};
    }
    Finding finding{block_noise_percent(cell.blocks, cell.judgement->decided_by), pace.seconds / pace.rounds};
    if (finding.noise_percent) {
        const auto blocks = static_cast<int>(60 / *finding.round_seconds);
        finding.minute_percent =
            resolution_percent(*finding.noise_percent, blocks, run.alpha / static_cast<double>(pace.sharers));
    }
    return finding;
}

std::vector<Text> row_of(const Run& run, const Cell& cell, const Finding& finding) {
    if (!finding.noise_percent) {
        return {cell_label(run, cell),
                "",
                "",
                "",
                "",
                "",
                cell.failed()
                    ? cell_verdict(run, cell)
                    : Text("too few rounds; allow more with --time or --max-blocks", Tone::caution)};
    }
    return {cell_label(run, cell),
            std::to_string(cell.blocks.size()),
            fmt::format("{:.3f}%", *finding.noise_percent),
            elapsed_text(*finding.round_seconds),
            finding.minute_percent ? Text(fmt::format("±{:.2f}%", *finding.minute_percent), Tone::strong)
                                   : "nothing",
            interval_text(cell.judgement->estimate()),
            fmt::format("{}, {} pairs, {}", name_of(cell.plan->schedule), cell.plan->pairs(),
                        name_of(cell.plan->series))};
}

int print_findings(const Run& run, std::map<std::size_t, Pace> paces, const Invocation& invocation) {
    Table table{{{"test"},
                 {"rounds", Align::right},
                 {"noise", Align::right},
                 {"a round", Align::right},
                 {"a minute resolves", Align::right},
                 {"against itself, %"},
                 {"schedule"}}};
    Json json = run_json(run);
    bool is_measured = false;
    for (std::size_t index = 0; index < run.cells.size(); ++index) {
        const Finding finding = finding_of(run, run.cells[index], paces[index]);
        is_measured |= finding.noise_percent.has_value();
        table.rows.push_back(row_of(run, run.cells[index], finding));
        json["cells"][index].update({{"noise_percent", or_null(finding.noise_percent)},
                                     {"round_seconds", or_null(finding.round_seconds)},
                                     {"resolves_in_a_minute_percent", or_null(finding.minute_percent)}});
    }
    Document document{Heading{{"Calibration", Tone::strong}, run.arms.front().text + " against itself"},
                      table};
    append(document, failures_section(run, Detail::screen));
    append(document, conditions_section(run, Detail::screen));
    document.emplace_back(
        Paragraph{{{"Noise is the standard deviation of one round's paired change.", Tone::faint},
                   {fmt::format("stored as run {}", run.id), Tone::faint}}});
    invocation.print(document, json);
    return is_measured ? 0 : exit_status(Verdict::not_measured);
}

/// As the settings of an ordinary run, so that it is stored and shown like one. No verdict ends it early.
std::vector<std::string> settings_for(const std::string& arm, const std::vector<std::string>& given) {
    std::vector<std::string> settings{"base=" + arm,   "patch=" + arm,   "title=calibration",
                                      "checks=none",   "no-census=true", "precision=1e-9",
                                      "max-blocks=12", "time=1m",        "timeout=5m"};
    std::ranges::copy(run_settings(given), std::back_inserter(settings)); // the last of each counts
    return settings;
}

int calibrate(const std::string& arm, Invocation invocation) {
    invocation.settings =
        settings_for(invocation.operands.empty() ? arm : invocation.operands.front(), invocation.settings);
    std::map<std::size_t, Pace> paces;
    std::optional<double> last_seconds; // the first round's start is not seen
    const auto note_round = [&](const Run& run, std::span<const std::size_t> cells) {
        for (const std::size_t index : last_seconds ? cells : cells.first(0)) {
            paces[index] = {paces[index].seconds + run.seconds - *last_seconds, paces[index].rounds + 1,
                            cells.size()};
        }
        last_seconds = run.seconds;
    };
    const Run run = run_comparison(request_of(invocation.settings), invocation.context(), note_round);
    const int status = print_findings(run, paces, invocation);
    throw_if_interrupted();
    return status;
}

struct CalibrateFlags {
    std::string arm = "engine";
    RunRequest request; // only to check the values as they are read
};

Options flags_of(CalibrateFlags& flags) {
    Options options = run_options(flags.request);
    std::erase_if(options, [](const Option& option) {
        constexpr std::array kept{"env",      "unset",  "args",    "time", "max-blocks", "alpha",
                                  "schedule", "series", "timeout", "wait", "title"};
        return option.group != "Building" && !option.group.starts_with("Cells") &&
               std::ranges::count(kept, option.name) == 0;
    });
    options.insert(options.begin(), {"arm",
                                     "ARM",
                                     "The same as the operand",
                                     into(flags.arm),
                                     Arity::one,
                                     {"--base", "--patch"},
                                     "Arms"});
    return options;
}

} // namespace

Subcommand calibrate_command() {
    const auto flags = std::make_shared<CalibrateFlags>();
    return {.name = "calibrate",
            .summary = "Time an arm against itself: the noise here, and what a minute can resolve",
            .examples = "  fuselab calibrate\n  fuselab calibrate dir:build -m model.gguf --time 2m",
            .operands = {.name = "ARM", .help = "It gets 12 rounds or a minute [engine]", .most = 1},
            .options = flags_of(*flags),
            .run = [flags](const Invocation& invocation) { return calibrate(flags->arm, invocation); }};
}

} // namespace fuselab::bench
