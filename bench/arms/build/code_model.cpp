#include "bench/arms/build/code_model.hpp"

#include "bench/arms/build/repository.hpp"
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

std::vector<std::string> words_of(const Json& fragments) {
    std::vector<std::string> words;
    for (const Json& fragment : fragments) {
        try {
            std::ranges::move(split_words(fragment.at("fragment").get<std::string>()),
                              std::back_inserter(words));
        } catch (const Error&) { // a quote that another fragment closes
            words.push_back(fragment.at("fragment"));
        }
    }
    return words;
}

void read_compile_flags(Target& target, const Json& group) {
    if (group.at("language") != "C" && group.at("language") != "CXX") {
        return; // device code is optimised whatever the host's flags are
    }
    const std::vector<std::string> flags = words_of(group.value("compileCommandFragments", Json::array()));
    target.sources_by_level[optimisation_level(flags)] += group.at("sourceIndexes").size();
    target.is_aligned = target.is_aligned && std::ranges::count(flags, "-falign-functions=64") > 0;
}

/// With every place where the linker may find what -l names, so that a library that appears there is seen
/// too.
void add_linked_files(CodeModel& model, const Json& described, std::set<std::string> folders) {
    const std::vector<std::string> words =
        words_of(described.value("link", Json::object()).value("commandFragments", Json::array()));
    for (std::size_t index = 0; index < words.size(); ++index) {
        if (words[index].starts_with("-L")) {
            folders.insert(words[index] == "-L" && index + 1 < words.size() ? words[index + 1]
                                                                            : words[index].substr(2));
        }
    }
    for (const std::string& word : words) {
        if (word.starts_with('/') && !folders.contains(word)) {
            model.files.insert(word);
        }
        for (const std::string& folder : word.starts_with("-l") ? folders : std::set<std::string>()) {
            if (word.starts_with("-l:")) {
                model.files.insert(folder + "/" + word.substr(3));
            } else {
                model.files.insert({fmt::format("{}/lib{}.a", folder, word.substr(2)),
                                    fmt::format("{}/lib{}.so", folder, word.substr(2))});
            }
        }
    }
}

void add_files(CodeModel& model, const Json& listed) {
    for (const Json& file : listed) {
        if (const std::string path = file.at("path"); path.starts_with('/')) { // the others lie in the source
            model.files.insert(path);
        }
    }
}

Target target_of(const Json& described) {
    Target target{described.at("type") == "EXECUTABLE"};
    for (const Json& artifact : described.value("artifacts", Json::array())) {
        target.artifacts.push_back(fs::path(artifact.at("path").get<std::string>()).lexically_normal());
    }
    for (const Json& dependency : described.value("dependencies", Json::array())) {
        target.dependencies.push_back(dependency.at("id"));
    }
    for (const Json& group : described.value("compileGroups", Json::array())) {
        read_compile_flags(target, group);
    }
    return target;
}

/// From CMake's record of each language: the file API leaves out one that a subfolder enables, as ggml does
/// CUDA. Gives the folders in which they find libraries.
std::set<std::string> read_compilers(CodeModel& model, const fs::path& records) {
    std::set<std::string> library_folders;
    std::vector<std::string> compilers;
    for (const char* language : {"C", "CXX", "CUDA", "HIP"}) {
        const fs::path file = records / fmt::format("CMake{}Compiler.cmake", language);
        const std::string text = fs::exists(file) ? read_file(file) : "";
        const auto value = [&](const char* name) {
            const std::string opening = fmt::format("set(CMAKE_{}_{} \"", language, name);
            const std::size_t found = text.find(opening);
            const std::size_t start = found == std::string::npos ? text.size() : found + opening.size();
            return text.substr(start, text.find('"', start) - start);
        };
        if (!value("COMPILER_VERSION").empty()) {
            compilers.push_back(
                fmt::format("{}: {} {}", language, value("COMPILER_ID"), value("COMPILER_VERSION")));
        }
        for (const std::string& folder : entries_of(value("IMPLICIT_LINK_DIRECTORIES"), ';')) {
            library_folders.insert(folder);
            model.system_folders.insert(folder);
        }
        for (const std::string& folder : entries_of(value("IMPLICIT_INCLUDE_DIRECTORIES"), ';')) {
            model.system_folders.insert(folder);
        }
    }
    model.compilers = fmt::to_string(fmt::join(compilers, ", "));
    return library_folders;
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

std::string optimisation_level(std::span<const std::string> flags) {
    std::string level = "-O0";
    for (const std::string& flag : flags) {
        level = flag.starts_with("-O") ? flag : level;
    }
    return level;
}

std::vector<const Target*> CodeModel::needed_for(std::vector<std::string> names) const {
    if (names.empty()) {
        std::ranges::transform(targets, std::back_inserter(names),
                               [](const auto& entry) { return entry.first; });
    }
    std::set<std::string> seen;
    std::vector<const Target*> needed;
    while (!names.empty()) {
        const auto target = targets.find(names.back());
        names.pop_back();
        if (target != targets.end() && seen.insert(target->first).second) {
            needed.push_back(&target->second);
            std::ranges::copy(target->second.dependencies, std::back_inserter(names));
        }
    }
    return needed;
}

std::set<std::string> CodeModel::artifacts_of(const std::vector<std::string>& names) const {
    std::set<std::string> artifacts;
    for (const Target* target : needed_for(names)) {
        artifacts.insert(target->artifacts.begin(), target->artifacts.end());
    }
    return artifacts;
}

void request_code_model(const fs::path& build_folder) {
    write_file(build_folder / ".cmake/api/v1/query/codemodel-v2", "");
    write_file(build_folder / ".cmake/api/v1/query/cmakeFiles-v1", "");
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
    const std::string version = index.at("cmake").at("version").at("string");
    const std::set<std::string> library_folders =
        read_compilers(model, build_folder / "CMakeFiles" / fs::path(version).filename());
    add_files(model, follow(index.at("reply").at("cmakeFiles-v1")).at("inputs"));
    std::map<std::string, std::string> names_by_id;
    for (const Json& target : configuration.at("targets")) {
        names_by_id[target.at("id")] = target.at("name");
        const Json described = follow(target);
        model.targets[target.at("name")] = target_of(described);
        add_files(model, described.value("sources", Json::array()));
        add_linked_files(model, described, library_folders);
    }
    for (auto& [name, target] : model.targets) {
        for (std::string& dependency : target.dependencies) {
            dependency = names_by_id[dependency];
        }
    }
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
