#include "bench/arms/lineup.hpp"

#include "bench/arms/arm_request.hpp"
#include "bench/arms/build/builder.hpp"
#include "bench/arms/llama_arms.hpp"
#include "bench/config/values.hpp"
#include "bench/core/shell_words.hpp"
#include "bench/system/command.hpp"
#include "bench/system/folders.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace fuselab::bench {
namespace {

Arm engine_arm(const std::string& fusions) {
    Arm arm{.family = Family::engine, .command = {program_folder() / "fuselab-engine-worker"}};
    if (!fusions.empty()) {
        arm.command.insert(arm.command.end(), {"--fusions", fusions});
    }
    return arm;
}

Arm ready_made_arm(const std::string& text) {
    const ArmText parsed = parse_arm(text);
    switch (parsed.kind) {
    case ArmKind::engine:
        return engine_arm(parsed.detail);
    case ArmKind::dir:
        return {.family = Family::llama_cpp, .folder = expand_home(parsed.detail)};
    case ArmKind::worker:
        return {.driver = Driver::worker, .command = command_words(parsed.detail)};
    case ArmKind::cmd:
        return {.driver = Driver::command, .command = command_words(parsed.detail)};
    case ArmKind::gbench:
        return {.driver = Driver::gbench, .command = command_words(parsed.detail)};
    case ArmKind::git:
    case ArmKind::pr:
    case ArmKind::patch:
    case ArmKind::worktree:
        break;
    }
    throw std::logic_error(text + " was not built");
}

Arm built_arm(const builder::BuiltArm& built, const builder::BuildOptions& options) {
    const bool has_own_worker = built.family == Family::engine || built.command.empty();
    return {.family = built.family,
            .driver = options.driver.value_or(has_own_worker ? Driver::worker : Driver::command),
            .command = built.command,
            .folder = built.folder,
            .facts = built.facts,
            .build_failure = built.failure};
}

class Assembler {
public:
    Assembler(const ArmRequest& request, const builder::Progress& progress)
        : request_(request), progress_(progress) {}

    void add_pairs(const std::optional<std::string>& base, std::span<const std::string> patches) {
        builder::BuiltArms built{.patches = std::vector<std::optional<builder::BuiltArm>>(patches.size())};
        if (std::ranges::any_of(patches, needs_build) || (base && needs_build(*base))) {
            built = builder::build_arms(base, patches, request_.build, progress_);
        }
        std::ranges::copy(built.warnings, std::back_inserter(lineup_.warnings));
        const std::size_t base_index =
            add_arm(Side::base, base ? *base : built.base.value().text, built.base);
        for (std::size_t i = 0; i < patches.size(); ++i) {
            lineup_.pairs.push_back({base_index, add_arm(Side::patch, patches[i], built.patches[i])});
        }
    }

    Lineup take() { return std::move(lineup_); }

private:
    std::size_t add_arm(Side side, const std::string& text, const std::optional<builder::BuiltArm>& built) {
        const auto [known, is_new] = indices_[side].emplace(text, lineup_.arms.size());
        if (!is_new) {
            return known->second;
        }
        Arm& arm =
            lineup_.arms.emplace_back(built ? built_arm(*built, request_.build) : ready_made_arm(text));
        arm.text = text;
        arm.wrapper = builder::wrapper_of(request_.build);
        arm.environment = request_.build.environment;
        for (const Additions* additions : {&request_.shared, &request_.own[side]}) {
            for (const auto& [name, value] : additions->environment) {
                arm.environment[name] = value;
            }
        }
        if (built) {
            lineup_.leases.push_back(built->lease);
        }
        return known->second;
    }

    const ArmRequest& request_;
    const builder::Progress& progress_;
    Lineup lineup_;
    Both<std::map<std::string, std::size_t>> indices_;
};

void add_users_arguments(Lineup& lineup, const ArmRequest& request) {
    for (std::size_t index = 0; index < lineup.arms.size(); ++index) {
        const bool is_base = std::ranges::count(lineup.pairs, index, &Both<std::size_t>::base) > 0;
        for (const Additions* additions :
             {&request.shared, &request.own[is_base ? Side::base : Side::patch]}) {
            add_arguments(lineup.arms[index].command, additions->arguments);
        }
    }
}

/// A wrapper may be a container, which has programs that are not to be seen from here.
void require_program(const Arm& arm) {
    const std::string& program = arm.wrapper.empty() ? arm.command.front() : arm.wrapper.front();
    if (!find_program(program, arm.environment)) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("{}: '{}' is not a program that can be started", arm.text, program),
                    "check its path, and that it is executable");
    }
}

bool runs_models(Driver driver) {
    return driver == Driver::worker || driver == Driver::llama_bench;
}

/// An arm that did not build takes the others' driver, so that the cells are those that it would have had.
void require_one_kind_of_work(std::vector<Arm>& arms) {
    const auto model = std::ranges::find_if(arms, [](const Arm& arm) { return !arm.build_failure; });
    for (Arm& arm : arms) {
        if (arm.build_failure) {
            arm.driver = model == arms.end() ? arm.driver : model->driver;
        } else if (arm.driver != model->driver && !(runs_models(arm.driver) && runs_models(model->driver))) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("'{}' and '{}' do not time the same kind of work", model->text, arm.text),
                        "compare models with models, cmd: with cmd:, and gbench: with gbench:");
        }
    }
}

} // namespace

Lineup line_up(const ArmRequest& request, const builder::Progress& progress) {
    std::ranges::for_each(request.bases, parse_arm); // a slip of the hand is found before anything is built
    std::ranges::for_each(request.patches, parse_arm);

    Assembler assembler(request, progress);
    if (request.bases.size() <= 1) {
        assembler.add_pairs(request.bases.empty() ? std::nullopt : std::optional(request.bases.front()),
                            request.patches);
    } else {
        for (std::size_t i = 0; i < request.bases.size(); ++i) {
            assembler.add_pairs(request.bases[i], {&request.patches[i], 1});
        }
    }
    Lineup lineup = assembler.take();
    choose_llama_programs(lineup, request, progress);
    add_users_arguments(lineup, request);
    for (const Arm& arm : lineup.arms) {
        if (!arm.build_failure) {
            require_program(arm);
        }
    }
    require_one_kind_of_work(lineup.arms);
    return lineup;
}

} // namespace fuselab::bench
