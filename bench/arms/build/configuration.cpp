#include "bench/arms/build/configuration.hpp"

#include "bench/arms/build/toolchain.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fuselab::bench::builder {
namespace {

namespace fs = std::filesystem;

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
        configuration.typed.push_back(name);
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

std::optional<std::string_view> unoptimised_kind(const CMakeVariables& variables) {
    const std::string type = lower_case(value_of(variables, "CMAKE_BUILD_TYPE"));
    if (type == "debug") {
        return "Debug builds";
    }
    const bool has_own_level =
        contains(value_of(variables, "CMAKE_C_FLAGS") + value_of(variables, "CMAKE_CXX_FLAGS"), "-O");
    return type.empty() && !has_own_level ? std::optional("builds with no build type") : std::nullopt;
}

} // namespace

std::vector<std::string> Configuration::arguments(const fs::path& source, const fs::path& build) const {
    std::vector<std::string> result = {"-G", generator};
    for (const auto& [name, variable] : variables) {
        std::string value = variable.value;
        if (like_build != like_root && std::ranges::find(typed, name) == typed.end()) {
            value = moved(value, like_build, build, [](const fs::path&) { return true; });
        }
        // What git does not track, such as a toolchain unpacked into the checkout, stays where it is.
        value = moved(value, like_root, source, [](const fs::path& path) { return fs::exists(path); });
        result.push_back(
            fmt::format("-D{}{}{}={}", name, variable.type.empty() ? "" : ":", variable.type, value));
    }
    if (adds_ccache) {
        for (const char* language : {"C", "CXX", "CUDA", "HIP"}) {
            result.push_back(fmt::format("-DCMAKE_{}_COMPILER_LAUNCHER=ccache", language));
        }
    }
    // Programs find their libraries beside themselves, so that each copy of the build loads its own.
    result.emplace_back("-DCMAKE_BUILD_RPATH_USE_ORIGIN=ON");
    return result;
}

Configuration configure(const Repository& repository, const std::string& tree, const BuildOptions& options,
                        std::vector<std::string>& warnings) {
    Configuration configuration;
    if (!options.like.empty()) {
        take_like(configuration, repository, options.like);
    }
    take_definitions(configuration, options.definitions);
    if (configuration.project.empty()) {
        configuration.project = project_folder(repository, tree, options.repository);
    }
    configuration.variables.try_emplace("CMAKE_BUILD_TYPE", "STRING", "Release");
    if (const auto kind = unoptimised_kind(configuration.variables)) {
        warnings.push_back(
            fmt::format("the arms are {}, whose timings say little; add -DCMAKE_BUILD_TYPE=Release", *kind));
    }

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

    configuration.identity = fmt::format("{}\n{}\n{}\n", configuration.generator,
                                         configuration.project.string(), toolchain.identity);
    for (const auto& [name, variable] : configuration.variables) {
        configuration.identity += fmt::format("{}={}\n", name, variable.value);
    }
    if (const fs::path file = value_of(configuration.variables, "CMAKE_TOOLCHAIN_FILE");
        file.is_absolute() && fs::exists(file)) {
        configuration.identity += read_file(file);
    }
    return configuration;
}

std::vector<std::string> masked_defaults(const Repository& repository, const Configuration& configuration,
                                         const std::string& base_tree, const std::string& patch_tree) {
    const std::string diff = repository.run(
        {{"diff-tree", "-p", "-U0", base_tree, patch_tree, "--", "*CMakeLists.txt", "*.cmake"}});
    std::vector<std::string> names;
    for (const std::string_view line : split(diff, "\n")) {
        const std::size_t open = line.find('(');
        if (!line.starts_with('+') || open == std::string_view::npos) {
            continue;
        }
        const std::string command = lower_case(trimmed(line.substr(1, open - 1)));
        const std::string_view rest = trimmed(line.substr(open + 1));
        const std::string name(rest.substr(0, rest.find_first_of(" \t)")));
        const bool sets_default = command == "option" || (command == "set" && contains(rest, " CACHE "));
        const bool is_typed = std::ranges::find(configuration.typed, name) != configuration.typed.end();
        if (sets_default && !is_typed && !configuration.like_build.empty() &&
            configuration.variables.contains(name)) {
            names.push_back(name);
        }
    }
    return names;
}

} // namespace fuselab::bench::builder
