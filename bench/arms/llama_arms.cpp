#include "bench/arms/llama_arms.hpp"

#include "bench/arms/build/cmake_cache.hpp"
#include "bench/arms/build/code_model.hpp"
#include "bench/arms/build/repository.hpp"
#include "bench/arms/fork_flags.hpp"
#include "bench/arms/llama_worker.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

namespace fuselab::bench {
namespace {

struct LlamaArm {
    Arm* arm;
    LlamaBuild build;
};

/// The commit and the options that a build folder tells of itself. An install prefix tells neither.
void add_folder_facts(Arm& arm) {
    const std::filesystem::path folder = arm.folder;
    if (const auto info = folder / "common/build-info.cpp"; std::filesystem::exists(info)) {
        const std::string text = read_file(info);
        const std::size_t start = text.find('"', text.find("LLAMA_COMMIT"));
        if (start != std::string::npos) {
            arm.facts["commit"] = text.substr(start + 1, text.find('"', start + 1) - start - 1);
        }
    }
    if (!std::filesystem::exists(folder / "CMakeCache.txt")) {
        return;
    }
    constexpr std::array general{"CMAKE_BUILD_TYPE",    "CMAKE_CXX_COMPILER", "CMAKE_CXX_FLAGS",
                                 "CMAKE_CUDA_COMPILER", "CMAKE_CUDA_FLAGS",   "CMAKE_CUDA_ARCHITECTURES"};
    const builder::CMakeVariables cache = builder::read_cmake_cache(folder);
    const std::string flags =
        builder::value_of(cache, "CMAKE_CXX_FLAGS") + " " +
        builder::value_of(cache,
                          "CMAKE_CXX_FLAGS_" + upper_case(builder::value_of(cache, "CMAKE_BUILD_TYPE")));
    if (cache.contains("CMAKE_CXX_FLAGS") && !cache.contains("CMAKE_CONFIGURATION_TYPES")) {
        arm.facts["optimisation"] = builder::optimisation_level(builder::entries_of(flags, ' '));
    }
    for (const auto& [name, variable] : cache) {
        if ((name.starts_with("GGML_") && variable.type != "INTERNAL") ||
            std::ranges::count(general, name) > 0) {
            arm.facts[name] = variable.value;
        }
    }
}

std::vector<LlamaArm> find_builds(Lineup& lineup) {
    std::vector<LlamaArm> found;
    for (Arm& arm : lineup.arms) {
        if (arm.family != Family::llama_cpp || arm.build_failure || !arm.command.empty()) {
            continue;
        }
        const std::optional<LlamaBuild> build = find_llama_build(
            arm.folder, is_sandbox(arm.wrapper) ? std::filesystem::path(arm.folder).parent_path() : "");
        if (!build) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("{}: there is no llama.cpp build in '{}'", arm.text, arm.folder),
                        "name a build folder or an install prefix that has libllama.so or llama-bench");
        }
        arm.folder = std::filesystem::canonical(build->root);
        if (arm.facts.empty()) {
            add_folder_facts(arm);
        }
        found.push_back({&arm, *build});
    }
    return found;
}

WorkerToolchain toolchain_for(const Arm& arm, const builder::BuildOptions& options) {
    const std::filesystem::path folder = options.cache.empty() ? "" : options.cache / "llama-workers";
    return {builder::wrapper_of(options, {folder}), arm.environment, {}, folder};
}

/// Why not, when one of them can have no worker.
std::optional<std::string> use_workers(const std::vector<LlamaArm>& arms, Lineup& lineup,
                                       const builder::BuildOptions& options,
                                       const builder::Progress& progress) {
    for (const auto& [arm, build] : arms) {
        WorkerToolchain toolchain = toolchain_for(*arm, options);
        toolchain.on_progress = [&](const std::string& line) { progress(builder::Note::lasting, line); };
        const auto command = llama_worker_command(build, toolchain);
        if (!command) {
            return fmt::format("{} can have no worker: {}", arm->text, command.failure().message);
        }
        arm->driver = Driver::worker;
        arm->command = *command;
        if (const auto warning = build.stale_headers();
            warning && std::ranges::count(lineup.warnings, *warning) == 0) {
            lineup.warnings.push_back(*warning);
        }
    }
    return std::nullopt;
}

/// Has each worker start from what its arm's arguments come to. Why not, when that would lose one of them.
std::optional<std::string> carry_arguments(const std::vector<LlamaArm>& arms, const Lineup& lineup,
                                           const ArmRequest& request) {
    if (request.shared.arguments.empty() && request.own.base.arguments.empty() &&
        request.own.patch.arguments.empty()) {
        return std::nullopt;
    }
    std::set<std::string> given;
    std::set<std::string> carried; // on either side: the other may give the flag its default value
    for (const auto& [arm, build] : arms) {
        const auto index = static_cast<std::size_t>(arm - lineup.arms.data());
        const bool is_base = std::ranges::count(lineup.pairs, index, &Both<std::size_t>::base) > 0;
        std::vector<std::string> arguments = request.shared.arguments;
        std::ranges::copy(request.own[is_base ? Side::base : Side::patch].arguments,
                          std::back_inserter(arguments));
        Outcome<ForkFlags> flags =
            read_fork_flags(*arm, build, arguments, toolchain_for(*arm, request.build));
        if (!flags) {
            return flags.failure().message;
        }
        given.merge(flags->given);
        carried.merge(flags->carried);
        arm->command.insert(arm->command.end(), {"--parameters", flags->parameters});
    }
    std::erase_if(given, [&](const std::string& flag) { return carried.contains(flag); });
    return given.empty() ? std::nullopt
                         : std::optional(*given.begin() + " changes none of the library's parameters");
}

void use_programs(const std::vector<LlamaArm>& arms, Driver driver, const std::string& reason) {
    for (const auto& [arm, build] : arms) {
        const auto program = build.program(std::string(name_of(driver)));
        if (!program) {
            throw Error(ErrorKind::bad_input, fmt::format("{} has no {}, which is needed since {}", arm->text,
                                                          name_of(driver), reason));
        }
        arm->driver = driver;
        arm->command = {*program};
    }
}

} // namespace

void choose_llama_programs(Lineup& lineup, const ArmRequest& request, const builder::Progress& progress) {
    const std::vector<LlamaArm> arms = find_builds(lineup);
    const std::string asked = "--driver asks for it";
    if (request.build.driver == Driver::operators) {
        use_programs(arms, Driver::operators, asked);
        return;
    }
    std::optional<std::string> reason = request.build.driver == Driver::llama_bench
                                            ? asked
                                            : use_workers(arms, lineup, request.build, progress);
    if (!reason) {
        reason = carry_arguments(arms, lineup, request);
    }
    if (!reason || arms.empty()) {
        return;
    }
    if (request.build.driver == Driver::worker) {
        throw Error(ErrorKind::bad_input, *reason, "leave out --driver to use llama-bench");
    }
    use_programs(arms, Driver::llama_bench, *reason);
    lineup.warnings.push_back(
        fmt::format("timed through llama-bench, which gives no tokens or logits, since {}", *reason));
}

} // namespace fuselab::bench
