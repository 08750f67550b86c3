#include "bench/arms/build/code_model.hpp"

#include "bench/core/shell_words.hpp"
#include "bench/system/command.hpp"
#include "bench/system/files.hpp"
#include "engine/base/spelling.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace fuselab::bench::builder {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr const char* engine_worker = "fuselab-engine-worker";

/// By the API's rules, the newest index has the greatest name.
Json newest_index(const fs::path& replies) {
    fs::path newest;
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(replies, absent)) {
        if (entry.path().filename().string().starts_with("index-")) {
            newest = std::max(newest, entry.path());
        }
    }
    if (newest.empty()) {
        throw Error(ErrorKind::unsupported, "cmake did not list the project's targets",
                    "use CMake 3.14 or newer");
    }
    return Json::parse(read_file(newest));
}

Target target_of(const Json& described) {
    Target target{described.at("type") == "EXECUTABLE"};
    for (const Json& artifact : described.value("artifacts", Json::array())) {
        target.artifacts.push_back(fs::path(artifact.at("path").get<std::string>()).lexically_normal());
    }
    for (const Json& dependency : described.value("dependencies", Json::array())) {
        target.dependencies.push_back(dependency.at("id"));
    }
    return target;
}

/// From CMake's record of each language: the file API leaves out one that a subfolder enables, as ggml does
/// CUDA.
std::string compilers_of(const fs::path& records) {
    std::vector<std::string> compilers;
    for (const char* language : {"C", "CXX", "CUDA", "HIP"}) {
        const fs::path file = records / fmt::format("CMake{}Compiler.cmake", language);
        const std::string text = fs::exists(file) ? read_file(file) : "";
        const auto value = [&](const char* name) {
            const std::string opening = fmt::format("set(CMAKE_{}_COMPILER_{} \"", language, name);
            const std::size_t found = text.find(opening);
            const std::size_t start = found == std::string::npos ? text.size() : found + opening.size();
            return text.substr(start, text.find('"', start) - start);
        };
        if (!value("VERSION").empty()) {
            compilers.push_back(fmt::format("{}: {} {}", language, value("ID"), value("VERSION")));
        }
    }
    return fmt::to_string(fmt::join(compilers, ", "));
}

Failure bad_input(const std::string& message) {
    return {Status::unsupported, message, {}, true};
}

/// The executables among `names`, or among all targets when there are no names.
std::vector<std::string> executables(const CodeModel& model, std::span<const std::string> names) {
    std::vector<std::string> found;
    for (const auto& [name, target] : model.targets) {
        if (target.is_executable && (names.empty() || std::ranges::find(names, name) != names.end())) {
            found.push_back(name);
        }
    }
    return found;
}

/// --program names a target, the file that one makes, or another file such as a script.
void plan_program(BuildPlan& plan, const CodeModel& model, const std::string& program) {
    plan.program = fs::path(program).lexically_normal();
    for (const std::string& name : executables(model, {})) {
        const std::string& artifact = model.targets.at(name).artifacts.at(0);
        if (name == program || artifact == plan.program) {
            plan.program = artifact;
            plan.targets.push_back(name);
            return;
        }
    }
}

} // namespace

std::set<std::string> CodeModel::artifacts_of(std::vector<std::string> names) const {
    if (names.empty()) {
        std::ranges::transform(targets, std::back_inserter(names),
                               [](const auto& entry) { return entry.first; });
    }
    std::set<std::string> seen;
    std::set<std::string> artifacts;
    while (!names.empty()) {
        const auto target = targets.find(names.back());
        names.pop_back();
        if (target != targets.end() && seen.insert(target->first).second) {
            artifacts.insert(target->second.artifacts.begin(), target->second.artifacts.end());
            std::ranges::copy(target->second.dependencies, std::back_inserter(names));
        }
    }
    return artifacts;
}

void request_code_model(const fs::path& build_folder) {
    write_file(build_folder / ".cmake/api/v1/query/codemodel-v2", "");
}

CodeModel read_code_model(const fs::path& build_folder, const std::string& build_type) {
    const fs::path replies = build_folder / ".cmake/api/v1/reply";
    const auto follow = [&](const Json& reference) {
        return Json::parse(
            read_file(replies / fs::path(reference.at("jsonFile").get<std::string>()).filename()));
    };
    const Json index = newest_index(replies);
    const Json configurations = follow(index.at("reply").at("codemodel-v2")).at("configurations");
    const auto named =
        std::find_if(configurations.begin(), configurations.end(),
                     [&](const Json& configuration) { return configuration.at("name") == build_type; });
    const Json& configuration = named == configurations.end() ? configurations.at(0) : *named;

    CodeModel model{configuration.at("name")};
    std::map<std::string, std::string> names_by_id;
    for (const Json& target : configuration.at("targets")) {
        names_by_id[target.at("id")] = target.at("name");
        model.targets[target.at("name")] = target_of(follow(target));
    }
    for (auto& [name, target] : model.targets) {
        for (std::string& dependency : target.dependencies) {
            dependency = names_by_id[dependency];
        }
    }
    const std::string version = index.at("cmake").at("version").at("string");
    model.compilers = compilers_of(build_folder / "CMakeFiles" / version);
    return model;
}

Outcome<BuildPlan> plan_build(const CodeModel& model, const BuildOptions& options) {
    const auto has = [&](const std::string& name) { return model.targets.contains(name); };
    BuildPlan plan{Family::other, options.targets};
    for (const std::string& name : options.targets) {
        if (!has(name) && name != "all") {
            std::vector<std::string> known;
            std::ranges::transform(model.targets, std::back_inserter(known),
                                   [](const auto& entry) { return entry.first; });
            return bad_input(unknown_name("target", name, known).what());
        }
    }
    if (const std::vector<std::string> words = split_words(options.program); !words.empty()) {
        plan_program(plan, model, words.front());
    } else if (has(engine_worker)) {
        plan.family = Family::engine;
        plan_program(plan, model, engine_worker);
    } else if (has("llama") && (has("ggml") || has("llama-bench"))) {
        plan.family = Family::llama_cpp;
        plan.targets.emplace_back("llama");
        if (options.targets.empty() && has("llama-bench")) {
            plan.targets.emplace_back("llama-bench");
        }
    } else if (const std::vector<std::string> programs = executables(model, options.targets);
               programs.size() == 1) {
        plan_program(plan, model, programs.front());
    } else {
        return bad_input(
            fmt::format("the project is not llama.cpp, so say what to run with --program; it builds {}",
                        programs.empty() ? "no executable" : fmt::to_string(fmt::join(programs, ", "))));
    }
    if (!plan.targets.empty()) {
        std::ranges::copy_if(options.tools, std::back_inserter(plan.targets), has);
    }
    if (std::ranges::find(plan.targets, "all") != plan.targets.end()) {
        plan.targets.clear();
    }
    std::ranges::sort(plan.targets);
    plan.targets.erase(std::ranges::unique(plan.targets).begin(), plan.targets.end());
    return plan;
}

} // namespace fuselab::bench::builder
