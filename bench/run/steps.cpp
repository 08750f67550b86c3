#include "bench/run/steps.hpp"

#include "bench/analysis/step_file.hpp"
#include "bench/core/encoding.hpp"
#include "bench/measure/schedule/occupation.hpp"
#include "bench/run/cells.hpp"
#include "bench/run/real_rig.hpp"
#include "bench/system/gzip.hpp"
#include "bench/system/interrupt.hpp"
#include "bench/trace/recording.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

constexpr std::size_t largest_trace_bytes = 128U << 20U;

void require_llama_worker(const Arm& arm) {
    if (arm.build_failure) {
        throw Error(ErrorKind::system, arm.build_failure->message).within(arm.text);
    }
    if (arm.family == Family::engine) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("'{}' is the engine, which is explained by itself", arm.text),
                    "leave out the other arms, and choose its fusions with --fusions");
    }
    if (arm.driver != Driver::worker) {
        throw Error(
            ErrorKind::unsupported,
            fmt::format("'{}' is driven as {}, which shows no graph", arm.text, name_of(arm.driver)),
            "explain needs a llama.cpp build with its shared libraries and headers, and a C++ compiler");
    }
}

/// With the variables that tell it from the other side.
std::string label_of(const Arm& arm, const Additions& own) {
    std::string label = arm.text;
    for (const auto& [name, value] : own.environment) {
        label += value ? fmt::format(" {}={}", name, *value) : " without " + name;
    }
    return label;
}

} // namespace

std::vector<analysis::Step> record_steps(const StepRequest& asked) {
    StepRequest request = asked;
    ArmRequest& arms = request.run.arms;
    const bool has_base = (!arms.bases.empty() && !arms.patches.empty()) || arms.own.base != arms.own.patch;
    if (!has_base) { // a merge-base would be built for nothing
        arms.patches = arms.patches.empty() ? arms.bases : arms.patches;
        arms.bases = arms.patches;
    }
    Matrix& matrix = request.run.matrix;
    matrix.models = {request.model};
    for (const auto& [key, value] : request.settings) {
        matrix.sweeps[key] = {value};
    }
    request.run.checks.kinds.clear();
    const RunRequest run_request = completed(request.run);

    catch_interrupts();
    Progress progress;
    const Rig rig = real_rig(run_request, progress);
    const Lineup lineup = build_lineup(run_request, progress);
    std::ranges::for_each(lineup.arms, require_llama_worker);
    Run run{.arms = lineup.arms, .cells = cells_for(run_request, lineup), .warnings = lineup.warnings};
    const StepQuestion question{.load = {.model = rig.model_file(request.model),
                                         .settings = run.cells.front().settings,
                                         .context = request.context.value_or(0),
                                         .timeout_seconds = run_request.timing.request_timeout_seconds()},
                                .prompt = request.prompt,
                                .patterns = request.patterns};
    const DeviceLease lease = occupy(run, std::array<std::size_t, 1>{0}, rig);
    std::ranges::for_each(run.warnings, warn);

    std::vector<analysis::Step> steps;
    for (std::size_t index = 0; index < run.arms.size(); ++index) {
        const bool is_base = std::ranges::count(lineup.pairs, index, &Both<std::size_t>::base) > 0;
        if (has_base || !is_base) {
            analysis::Step& step =
                steps.emplace_back(record_step(run.arms[index], question, rig.start, rig.show_activity));
            step.arm = label_of(run.arms[index], arms.own[is_base ? Side::base : Side::patch]);
            step.model = request.model;
        }
    }
    return steps;
}

std::vector<analysis::Step> load_steps(const std::filesystem::path& file) {
    const std::string bytes = read_file(file, largest_trace_bytes);
    try {
        std::vector<analysis::Step> steps = analysis::read_steps(
            without_byte_order_mark(is_gzip(bytes) ? from_gzip(bytes, largest_trace_bytes) : bytes));
        for (analysis::Step& step : steps) {
            step.arm = step.arm.empty() ? file.filename().string() : step.arm;
        }
        return steps;
    } catch (const Error& error) {
        throw error.within(file.string() + " is no whole trace");
    }
}

void save_steps(const std::filesystem::path& file, std::span<const analysis::Step> steps) {
    const std::string lines = analysis::to_lines(steps);
    write_file(file, file.extension() == ".gz" ? to_gzip(lines) : lines);
}

} // namespace fuselab::bench
