#include "bench/arms/build/defaults.hpp"

#include "bench/arms/build/stage.hpp"
#include "bench/arms/build/toolchain.hpp"
#include "bench/system/sha256.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace fuselab::bench::builder {
namespace {

namespace fs = std::filesystem;
using Declared = std::map<std::string, std::string>;

/// What one tree makes of the configuration.
struct Defaults {
    Declared declared;              // each option's default, given the values of the others
    std::set<std::string> implicit; // the variables that come out the same when they are not given
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Defaults, declared, implicit)

struct Traced {
    Declared declared;
    std::set<std::string> asked_after; // with if(DEFINED), so that being given may change their default
};

/// The rest of CMake's own variables describe the toolchain, which it looks for only once.
bool can_be_unset(const std::string& name) {
    return !name.starts_with("CMAKE_") || contains(name, "_FLAGS");
}

/// A trace has the arguments after expansion, so a default that follows from other variables is plain to see.
Traced read_trace(const std::string& trace) {
    Traced traced;
    Declared& declared = traced.declared;
    for (const std::string_view line : split(trace, "\n")) {
        const auto call = nlohmann::json::parse(line, nullptr, false);
        if (!call.is_object()) {
            continue;
        }
        const std::string command = lower_case(call.value("cmd", ""));
        const auto arguments = call.value("args", std::vector<std::string>());
        const auto cache = std::ranges::find(arguments, "CACHE");
        for (std::size_t index = 1; command.ends_with("if") && index < arguments.size(); ++index) {
            if (arguments[index - 1] == "DEFINED") {
                traced.asked_after.insert(arguments[index]);
            }
        }
        if (command == "option" && !arguments.empty()) {
            declared.emplace(arguments[0],
                             arguments.size() > 2 && !arguments[2].empty() ? arguments[2] : "OFF");
        } else if (command == "set" && cache != arguments.end() && cache != arguments.begin()) {
            declared.emplace(arguments[0], fmt::to_string(fmt::join(arguments.begin() + 1, cache, ";")));
        }
    }
    return traced;
}

class Prober {
public:
    Prober(const Configuration& configuration, const Repository& repository, const BuildOptions& options,
           const Progress& progress)
        : configuration_(configuration),
          repository_(repository),
          options_(options),
          progress_(progress),
          stage_(repository, configuration.identity + "defaults", progress) {}

    /// Empty for a tree that does not configure, which its build will report.
    Defaults of(const Source& source) {
        const fs::path kept = stage_.record(("defaults-" + sha256(build_files_of(source.tree))).c_str());
        if (fs::exists(kept)) {
            return nlohmann::json::parse(read_file(kept));
        }
        progress_(Note::lasting, fmt::format("finding the defaults of {}", source.text));
        stage_.check_out(source.tree);
        fs::remove(stage_.build() / "CMakeCache.txt");
        prepare_build_folder(stage_.build());
        const fs::path trace = stage_.build() / "trace.json";
        std::vector<std::string> arguments = configuration_.arguments(stage_.source(), stage_.build());
        arguments.insert(arguments.end(),
                         {"--trace-expand", "--trace-format=json-v1", "--trace-redirect=" + trace.string()});
        if (!cmake(arguments)) {
            return {};
        }
        const Traced traced = read_trace(read_file(trace));
        Defaults defaults{traced.declared};
        std::erase_if(defaults.declared,
                      [&](const auto& entry) { return !configuration_.variables.contains(entry.first); });
        const CMakeVariables given = read_cmake_cache(stage_.build());
        // Paths come second, since the project may not configure without one that the user gave.
        for (const bool wants_paths : {false, true}) {
            defaults.implicit.merge(
                those_that_return(given, [&](const std::string& name, const CMakeVariable& variable) {
                    return defaults.declared.contains(name)
                               ? !wants_paths && defaults.declared.at(name) == variable.value
                               : wants_paths && variable.type.ends_with("PATH");
                }));
        }
        for (const std::string& asked : traced.asked_after) {
            if (defaults.declared.contains(asked) && !defaults.implicit.contains(asked)) {
                defaults.implicit.merge(those_that_return(
                    given, [&](const std::string& name, const CMakeVariable&) { return name == asked; }));
            }
        }
        write_file(kept,
                   nlohmann::json(defaults).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
        return defaults;
    }

private:
    [[nodiscard]] std::string build_files_of(const std::string& tree) const {
        std::string listing;
        for (const std::string& entry : entries_of(repository_.run({{"ls-tree", "-r", "-z", tree}}), '\0')) {
            listing += is_source_or_text(entry) ? "" : entry;
        }
        return listing;
    }

    [[nodiscard]] bool cmake(std::vector<std::string> arguments) const {
        arguments.insert(arguments.begin(),
                         {"cmake", "-S", stage_.source() / configuration_.project, "-B", stage_.build()});
        return capture(stage_.command(options_, arguments)).exit.succeeded();
    }

    /// A declaration may only repeat the value that it was given, so each suspect is unset to be sure.
    template <class IsSuspect>
    [[nodiscard]] std::set<std::string> those_that_return(const CMakeVariables& given,
                                                          IsSuspect is_suspect) const {
        std::set<std::string> names;
        std::vector<std::string> arguments = configuration_.arguments(stage_.source(), stage_.build());
        for (const auto& [name, variable] : given) {
            if (configuration_.variables.contains(name) && !configuration_.typed.contains(name) &&
                can_be_unset(name) && is_suspect(name, variable)) {
                names.insert(name);
                arguments.push_back("-U" + name);
            }
        }
        if (names.empty() || !cmake(arguments)) {
            return {};
        }
        const CMakeVariables found = read_cmake_cache(stage_.build());
        std::erase_if(names, [&](const std::string& name) {
            return !found.contains(name) || value_of(found, name) != value_of(given, name);
        });
        return names;
    }

    const Configuration& configuration_;
    const Repository& repository_;
    const BuildOptions& options_;
    const Progress& progress_;
    Stage stage_;
};

} // namespace

void keep_only_choices(Configuration& configuration, const Repository& repository,
                       std::span<const Source> sources, const BuildOptions& options, const Progress& progress,
                       std::vector<std::string>& warnings) {
    if (options.sandbox) { // a stranger's CMake files have no say in how the base is built
        sources = sources.first(1);
    }
    std::vector<Defaults> found;
    for (Prober prober(configuration, repository, options, progress); const Source& source : sources) {
        found.push_back(prober.of(source));
    }
    for (const Defaults& defaults : found) {
        std::erase_if(configuration.variables,
                      [&](const auto& entry) { return defaults.implicit.contains(entry.first); });
    }
    for (std::size_t index = 1; index < found.size(); ++index) {
        for (const auto& [name, value] : found[index].declared) {
            const auto before = found.front().declared.find(name);
            if (before != found.front().declared.end() && before->second != value &&
                configuration.variables.contains(name) && !configuration.typed.contains(name)) {
                warnings.push_back(
                    fmt::format("{} changes the default of {}, but --like sets it to '{}' in both arms",
                                sources[index].text, name, value_of(configuration.variables, name)));
            }
        }
    }
}

} // namespace fuselab::bench::builder
