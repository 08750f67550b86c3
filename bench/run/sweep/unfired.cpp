#include "bench/run/sweep/unfired.hpp"

#include "bench/core/kernel_name.hpp"
#include "bench/report/step/phrases.hpp"
#include "bench/trace/pass.hpp"
#include "bench/trace/recording.hpp"
#include "engine/base/error.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

bool is_same_program(const Arm& base, const Arm& patch) {
    return base.command == patch.command && base.environment == patch.environment &&
           base.folder == patch.folder;
}

/// One size from each range in which back ends choose other kernels. A CPU is spared the long prompt.
std::vector<Cell> untimed_sizes(const Run& run, const Group& group, const Cell& like) {
    std::vector<Cell> cells;
    for (const Test& test :
         {Test{.generate = 4}, Test{.prompt = 4}, Test{.prompt = 32}, Test{.prompt = 512}}) {
        const auto covers_it = [&](std::size_t index) {
            const Test& timed = run.cells[index].test;
            return test.generate > 0 ? timed.generate > 0 : timed.prompt == test.prompt;
        };
        if (std::ranges::none_of(group.cells, covers_it) && (group.on_gpu || test.prompt < 512)) {
            cells.push_back(
                {.arms = like.arms, .model = like.model, .test = test, .settings = like.settings});
        }
    }
    return cells;
}

/// Whether it found any.
bool name_sizes_that_differ(Run& run, const Group& group, const Cell& like, const CensusOptions& options,
                            const Rig& rig) {
    const std::vector<Cell> cells = untimed_sizes(run, group, like);
    if (cells.empty()) {
        return false;
    }
    Load load = group.load;
    load.context = std::max(load.context, std::ranges::max(cells, {}, &Cell::context).context());
    Both<ArmCensus> counted;
    for (const Side side : both_sides) {
        counted[side] = take_census(run.arm(like, side), load, cells, rig.start, options.log_patterns);
    }
    std::vector<std::string> names;
    std::string flag;
    for (std::size_t index = 0; index < cells.size(); ++index) {
        const std::optional<Census>& base = counted.base.cells[index].census;
        const std::optional<Census>& patch = counted.patch.cells[index].census;
        if (const Test& test = cells[index].test; base && patch && base->launches != patch->launches) {
            names.push_back(test.prompt > 0 ? test.name() : "decoding");
            flag = !flag.empty() ? flag : test.prompt > 0 ? fmt::format("-p {}", test.prompt) : "-n 128";
        }
    }
    if (!names.empty()) {
        run.add_warning(
            fmt::format("on {} the arms launch the same kernels in this run's tests, and differ in {}; "
                        "{} would show the change",
                        like.model, fmt::join(names, ", "), flag));
    }
    return !names.empty();
}

/// A kernel's name usually spells its ops. Where it does not, or the arm shows no graph, there is no more to
/// say.
void name_cause(Run& run, const Group& group, const Cell& cell, const std::string& kernel, const Rig& rig) {
    try {
        StepQuestion question{.load = group.load,
                              .prompt = cell.test.generate > 0 ? 0 : cell.test.prompt,
                              .patterns = {analysis::parse_pattern(kernel_family(kernel))},
                              .wants_gains = false};
        question.load.context = 0;
        const analysis::Account account(
            record_step(run.arm(cell, Side::patch), question, rig.start, [](const std::string&) {}),
            question.patterns);
        const analysis::PatternAccount& pattern = account.patterns.front();
        if (pattern.refusals.empty()) {
            return;
        }
        const analysis::Refusal& refusal = pattern.refusals.front();
        run.add_warning(
            fmt::format("{}: in {} {} fires at {} of {} sites; at {}, {} ({})", kernel, cell.test.name(),
                        fmt::join(pattern.pattern, ","), pattern.fired, pattern.matched, refusal.sites.size(),
                        cause_text(account.graph, refusal),
                        refusal.is_confirmed ? "confirmed: it " + proof_text(refusal) : "inferred"));
    } catch (const Error&) { // NOLINT(bugprone-empty-catch): the expectation's own evidence stands
    }
}

} // namespace

void follow_up_census(Run& run, const Group& group, const CensusOptions& options, const Rig& rig) {
    std::vector<Cell> cells;
    for (const std::size_t index : working_cells(run, group)) {
        if (const Cell& cell = run.cells[index]; cell.census && cell.test.tokens() > 0 && !cell.is_control) {
            cells.push_back(cell);
        }
    }
    if (cells.empty() || run.arms.size() != 2 || cells.front().id != 1) {
        return; // the first group speaks for a sweep
    }
    const Cell& last = cells.back(); // decoding, where there is any
    const Arm& patch = run.arm(last, Side::patch);
    const auto differs = [](const Cell& cell) {
        return cell.census->base.launches != cell.census->patch.launches;
    };
    if (std::ranges::none_of(cells, differs) && !is_same_program(run.arm(last, Side::base), patch) &&
        name_sizes_that_differ(run, group, last, options, rig)) {
        return;
    }
    for (const Expectation& expectation : options.expectations) {
        if (patch.family == Family::llama_cpp && expectation.kind != ExpectationKind::fewer &&
            judge_expectation(expectation, cells, last.arms.patch).status == ExpectationStatus::fails) {
            const bool is_of_prompts = expectation.tests.starts_with("pp");
            name_cause(run, group, is_of_prompts ? cells.front() : last, expectation.kernel, rig);
        }
    }
}

} // namespace fuselab::bench
