#include "bench/arms/build/configuration.hpp"

#include "bench/arms/build/toolchain.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace fuselab::bench::builder {
namespace {

namespace fs = std::filesystem;

constexpr const char* alignment_file = ".cmake/fuselab-alignment.cmake";

/// With every function at the start of a cache line, code that a patch adds elsewhere cannot move a hot loop
/// across one. CMake reads this after each project().
constexpr std::string_view alignment_script = R"(add_compile_options(
    "$<$<COMPILE_LANG_AND_ID:C,GNU,Clang,IntelLLVM>:-falign-functions=64>"
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU,Clang,IntelLLVM>:-falign-functions=64>"
    "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-Xcompiler=-falign-functions=64>")
if(FUSELAB_NEXT_INCLUDE)
    include(${FUSELAB_NEXT_INCLUDE})
endif()
)";

bool is_within(const fs::path& path, const fs::path& folder) {
    return is_inside(fs::weakly_canonical(path), folder);
}

/// A relative path may be meant from here or from the repository. One that was configured from the repository
/// wins.
fs::path find_like_folder(const Repository& repository, const fs::path& like) {
    std::vector<fs::path> folders = {fs::absolute(like), repository.root() / like};
    std::erase_if(folders,
                  [](const fs::path& folder) { return !fs::is_regular_file(folder / "CMakeCache.txt"); });
    if (folders.empty()) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("--like '{}' has no CMakeCache.txt, from here or from {}", like.string(),
                                repository.root().string()),
                    "name a folder that CMake has configured");
    }
    const auto own = std::ranges::find_if(folders, [&](const fs::path& folder) {
        return is_within(value_of(read_cmake_cache(folder), "CMAKE_HOME_DIRECTORY"), repository.root());
    });
    return own == folders.end() ? folders.front() : *own;
}

void take_like(Configuration& configuration, const Repository& repository, const fs::path& like) {
    const fs::path folder = find_like_folder(repository, like);
    const CMakeVariables cached = read_cmake_cache(folder);
    const fs::path home = value_of(cached, "CMAKE_HOME_DIRECTORY");
    configuration.generator = value_of(cached, "CMAKE_GENERATOR");
    configuration.like_build = value_of(cached, "CMAKE_CACHEFILE_DIR");
    configuration.like_project = value_of(cached, "CMAKE_PROJECT_NAME");
    configuration.like_root = home;
    if (configuration.like_build.empty()) {
        configuration.like_build = fs::canonical(folder);
    }
    if (!home.empty() && is_within(home, repository.root()) &&
        fs::weakly_canonical(home) != repository.root()) {
        configuration.project = fs::weakly_canonical(home).lexically_relative(repository.root());
        configuration.like_root = repository.root();
    }
    for (const auto& [name, variable] : cached) {
        if (variable.type != "INTERNAL" && variable.type != "STATIC" &&
            !variable.value.ends_with("-NOTFOUND")) {
            configuration.variables[name] = variable;
        }
    }
    if (value_of(cached, "CMAKE_BUILD_TYPE").empty()) { // which nobody chose, and which does not optimise
        configuration.variables.erase("CMAKE_BUILD_TYPE");
    }
    // A folder of fuselab's own making names its alignment file.
    if (value_of(cached, "CMAKE_PROJECT_INCLUDE").ends_with(alignment_file)) {
        configuration.variables.erase("CMAKE_PROJECT_INCLUDE");
    }
}

void take_definitions(Configuration& configuration, std::span<const std::string> definitions) {
    CMakeVariables typed;
    for (const std::string& definition : definitions) {
        if (!add_definition(typed, definition)) {
            throw Error(ErrorKind::bad_input, fmt::format("-D takes NAME=VALUE, not '{}'", definition));
        }
    }
    for (const auto& [name, variable] : typed) {
        configuration.variables[name] = variable;
        configuration.typed.insert(name);
    }
}

/// The root, unless it has no CMakeLists.txt and --repo names a folder within it.
fs::path project_folder(const Repository& repository, const std::string& tree, const fs::path& given) {
    const fs::path named = fs::canonical(given).lexically_relative(repository.root());
    for (const fs::path& folder : {fs::path("."), named}) {
        if (repository.has_path(tree, folder / "CMakeLists.txt")) {
            return folder;
        }
    }
    throw Error(ErrorKind::bad_input,
                fmt::format("{} has no CMakeLists.txt in git", fs::canonical(given).string()),
                "name the folder of a CMake project with --repo");
}

/// Replaces `from` with `to` in each path within `value` that starts with it and whose new form passes
/// `accept`.
template <class Accept>
std::string moved(std::string value, const std::string& from, const std::string& to, Accept accept) {
    constexpr const char* path_ends = " ;:,\"'";
    for (std::size_t at = 0; !from.empty() && (at = value.find(from, at)) != std::string::npos;) {
        const std::size_t after = at + from.size();
        const std::string rest = value.substr(after, value.find_first_of(path_ends, after) - after);
        const bool moves =
            (rest.empty() || rest.starts_with('/')) && !value.substr(at).starts_with(to) && accept(to + rest);
        value.replace(at, from.size(), moves ? to : from);
        at += moves ? to.size() : from.size();
    }
    return value;
}

} // namespace

std::vector<std::string> Configuration::arguments(const fs::path& source, const fs::path& build) const {
    std::vector<std::string> result = {"-G", generator};
    for (const auto& [name, variable] : variables) {
        std::string value = variable.value;
        if (like_build != like_root && !typed.contains(name)) {
            value = moved(value, like_build, build, [](const fs::path&) { return true; });
        }
        // What git does not track, such as a toolchain unpacked into the checkout, stays where it is.
        value = moved(value, like_root, source, [](const fs::path& path) { return fs::exists(path); });
        result.push_back(fmt::format("-D{}{}{}={}",
                                     name == "CMAKE_PROJECT_INCLUDE" ? "FUSELAB_NEXT_INCLUDE" : name,
                                     variable.type.empty() ? "" : ":", variable.type, value));
    }
    if (adds_ccache) {
        for (const char* language : {"C", "CXX", "CUDA", "HIP"}) {
            result.push_back(fmt::format("-DCMAKE_{}_COMPILER_LAUNCHER=ccache", language));
        }
    }
    // llama-server would download or build a web page, which no check uses.
    constexpr std::array page_options{"LLAMA_BUILD_UI", "LLAMA_BUILD_WEBUI"};
    const auto is_typed = [&](const char* name) { return typed.contains(name); };
    if (fs::exists(source / project / "tools/server") && std::ranges::none_of(page_options, is_typed)) {
        for (const char* name : page_options) {
            result.push_back(fmt::format("-D{}=OFF", name));
        }
    }
    // Programs find their libraries beside themselves, so that each copy of the build loads its own.
    result.emplace_back("-DCMAKE_BUILD_RPATH_USE_ORIGIN=ON");
    result.push_back("-DCMAKE_PROJECT_INCLUDE=" + (build / alignment_file).string());
    return result;
}

std::vector<std::string> Configuration::choices() const {
    std::vector<std::string> words;
    for (const auto& [name, variable] : variables) {
        const bool steers_code =
            name == "CMAKE_BUILD_TYPE" || name.ends_with("_ARCHITECTURES") || contains(name, "_FLAGS");
        const bool is_found = name.starts_with("CMAKE_") ? !steers_code || variable.value.empty()
                                                         : variable.type.ends_with("PATH");
        if (typed.contains(name) || !is_found) {
            words.push_back(fmt::format("-D{}={}", name, variable.value));
        }
    }
    return words;
}

std::string Configuration::identity_of_arms() const {
    std::string text = toolchain_identity;
    for (const auto& [name, variable] : variables) {
        text += fmt::format("{}={}\n", name, variable.value);
    }
    return text;
}

Configuration configure(const Repository& repository, const std::string& tree, const BuildOptions& options) {
    Configuration configuration;
    if (!options.like.empty()) {
        take_like(configuration, repository, options.like);
    }
    take_definitions(configuration, options.definitions);
    if (configuration.project.empty()) {
        configuration.project = project_folder(repository, tree, options.repository);
    }
    configuration.variables.try_emplace("CMAKE_BUILD_TYPE", "STRING", "Release");

    std::vector<std::string> compilers;
    bool has_launcher = false;
    for (const auto& [name, variable] : configuration.variables) {
        has_launcher = has_launcher || name.ends_with("_COMPILER_LAUNCHER");
        if (name.starts_with("CMAKE_") && name.ends_with("_COMPILER") && !variable.value.empty()) {
            compilers.push_back(variable.value);
        }
    }
    const Toolchain toolchain = inspect_toolchain(options, compilers);
    configuration.adds_ccache = toolchain.has_ccache && !has_launcher;
    if (configuration.generator.empty()) {
        configuration.generator = !toolchain.generator.empty() ? toolchain.generator
                                  : toolchain.has_ninja        ? "Ninja"
                                                               : "Unix Makefiles";
    }

    configuration.toolchain_identity = fmt::format("{}\n{}\n{}\n", configuration.generator,
                                                   configuration.project.string(), toolchain.identity);
    if (const fs::path file = value_of(configuration.variables, "CMAKE_TOOLCHAIN_FILE");
        file.is_absolute() && fs::exists(file)) {
        configuration.toolchain_identity += read_file(file);
    }
    configuration.identity = configuration.identity_of_arms();
    return configuration;
}

void prepare_build_folder(const fs::path& build) {
    if (const fs::path file = build / alignment_file;
        !fs::exists(file) || read_file(file) != alignment_script) {
        write_file(file, alignment_script);
    }
}

} // namespace fuselab::bench::builder
