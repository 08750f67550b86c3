#include "bench/run/request.hpp"

#include "bench/arms/arm_request.hpp"
#include "bench/arms/engine_names.hpp"
#include "bench/config/values.hpp"

#include <algorithm>
#include <utility>

namespace fuselab::bench {
namespace {

/// The arm with the fusion is always the patch, so that a gain has the same sign both ways. Pairs that share
/// an arm are neighbours, so that they can share its starts.
void add_ablation(RunRequest& request) {
    ArmRequest& arms = request.arms;
    if (!arms.bases.empty() || !arms.patches.empty()) {
        throw Error(ErrorKind::bad_input, "--ablate chooses the arms itself", "leave out --base and --patch");
    }
    const std::vector<std::string> fusions = fusions_named(request.ablated);
    for (const std::string& fusion : fusions) {
        arms.bases.emplace_back("engine:none");
        arms.patches.push_back("engine:" + fusion);
    }
    for (const std::string& fusion : fusions) {
        arms.bases.push_back("engine:all,-" + fusion);
        arms.patches.emplace_back("engine:all");
    }
    request.timing.only_changed_cells = true;
}

/// With nothing to compare named, the run is a demonstration, which ends within half a minute.
void bound_demonstration(RunRequest& request) {
    TimingOptions& timing = request.timing;
    const auto is_swept = [](const auto& setting) { return setting.second.size() > 1; };
    if (request.arms.bases.empty() && request.arms.patches.empty() &&
        request.arms.own.base == request.arms.own.patch && request.matrix.models.empty() &&
        std::ranges::none_of(request.matrix.sweeps, is_swept) && !timing.limit_seconds &&
        !timing.precision_percent && !timing.max_blocks) {
        timing.timeout_seconds = timing.request_timeout_seconds();
        timing.limit_seconds = 25;
    }
}

/// test-backend-ops times other shapes than it tests, so the pattern narrows the first and all are tested.
void choose_timed_operators(RunRequest& request) {
    if (request.checks.ops.empty()) {
        throw Error(ErrorKind::bad_input, "--driver test-backend-ops needs the operators to time",
                    "name them with --ops, and narrow their cases with --ops-params");
    }
    request.checks.kinds = {CheckKind::ops}; // the others need a model
    request.timed_cases += std::exchange(request.checks.ops_parameters, {});
}

void require_arm(const std::string& text) {
    if (const ArmText arm = parse_arm(text); arm.kind == ArmKind::engine) {
        require_fusions(arm.detail);
    }
}

/// A name that is checked as it is read is refused with its flag, or with its line of the profile.
void check_names_when_read(Options& options) {
    for (Option& option : options) {
        const bool is_arm = option.name == "base" || option.name == "patch";
        if (is_arm || option.name == "model" || option.name == "control") {
            option.apply = [apply = option.apply, is_arm](const std::string& text) {
                if (is_arm) {
                    require_arm(text);
                } else if (text.find(',') == std::string::npos) {
                    require_model_name(text);
                }
                apply(text);
            };
        }
    }
}

} // namespace

Options run_options(RunRequest& request) {
    Options options;
    add_group(options, "Arms", arm_options(request.arms));
    add_group(options, "Arms",
              {{"ablate", "FUSIONS", "Add each of the engine's fusions to none, and remove it from all",
                for_each_part(into(request.ablated)), Arity::many}});
    add_group(options, "Building", builder::builder_options(request.arms.build));
    add_group(options, "Cells (a comma sweeps)", matrix_options(request.matrix));
    add_group(options, "Timing", timing_options(request.timing));
    add_group(options, "Launch counts", census_options(request.census));
    add_group(options, "Checks", check_options(request.checks));
    add_group(options, "More devices and machines", fleet_options(request.fleet));
    add_group(options, "Output", {{"title", "TEXT", "A name for the run", into(request.title)}});
    check_names_when_read(options);
    return options;
}

RunRequest completed(RunRequest request) {
    if (!request.ablated.empty()) {
        add_ablation(request);
    }
    bound_demonstration(request);
    if (request.arms.build.driver == Driver::operators) {
        choose_timed_operators(request);
    }
    request.arms.build.tools = request.checks.tools();
    request.arms = with_default_arms(std::move(request.arms));
    std::ranges::for_each(request.arms.bases, require_arm);
    std::ranges::for_each(request.arms.patches, require_arm);
    if (request.matrix.models.empty()) {
        request.matrix.models = {"synth:small:q4_0"};
    }
    std::ranges::for_each(request.matrix.all_models(), require_model_name);
    const std::array<Both<std::size_t>, 1> any_pair{};
    cells_of(request.matrix, any_pair);
    return request;
}

std::vector<std::string> run_settings(std::vector<std::string> settings) {
    RunRequest unused;
    const Options options = run_options(unused);
    std::erase_if(settings, [&](const std::string& setting) {
        return std::ranges::count(options, setting_name(setting), &Option::name) == 0;
    });
    return settings;
}

RunRequest request_of(std::span<const std::string> settings) {
    RunRequest request;
    apply_settings(settings, run_options(request));
    return completed(std::move(request));
}

} // namespace fuselab::bench
