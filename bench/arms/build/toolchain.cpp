#include "bench/arms/build/toolchain.hpp"

#include "bench/arms/build/repository.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sched.h>

#include <algorithm>
#include <fstream>
#include <set>

namespace fuselab::bench::builder {
namespace {

namespace fs = std::filesystem;

/// One line, since some wrappers cannot pass a newline. It runs inside the wrapper, where a container has
/// compilers of its own. Its lines are marked, since a wrapper may print others.
constexpr const char* inspection =
    R"(for t in cmake ninja ccache; do command -v "$t" >/dev/null && echo "has:$t"; done; )"
    R"(for c in "$@" $CC $CXX $CUDACXX $CUDAHOSTCXX $HIPCXX; do p=$(command -v -- "$c") || continue; )"
    R"({ echo "$p"; stat -L -c '%s %Y' "$p"; "$p" --version; } 2>/dev/null | sed 's/^/compiler:/'; done; )"
    R"(env | sed 's/^/variable:/')";

bool affects_builds(std::string_view name) {
    static const std::set<std::string_view> names = {"CC",
                                                     "CXX",
                                                     "CUDACXX",
                                                     "CUDAHOSTCXX",
                                                     "CUDAARCHS",
                                                     "HIPCXX",
                                                     "CPATH",
                                                     "CUDA_HOME",
                                                     "CUDA_PATH",
                                                     "ROCM_PATH",
                                                     "HIP_PATH",
                                                     "LIBRARY_PATH",
                                                     "CFLAGS",
                                                     "CXXFLAGS",
                                                     "CUDAFLAGS",
                                                     "HIPFLAGS",
                                                     "ASMFLAGS",
                                                     "LDFLAGS",
                                                     "VULKAN_SDK",
                                                     "CUDAToolkit_ROOT",
                                                     "C_INCLUDE_PATH",
                                                     "CPLUS_INCLUDE_PATH",
                                                     "PKG_CONFIG_PATH"};
    return names.contains(name) || name.starts_with("NVCC_") ||
           (name.starts_with("CMAKE_") && name != "CMAKE_BUILD_PARALLEL_LEVEL");
}

/// The machines of a cluster share a home folder, and with it the cache.
std::set<std::string> hardware() {
    std::vector<fs::path> files = {"/proc/cpuinfo"};
    std::error_code absent;
    for (const fs::directory_entry& card : fs::directory_iterator("/proc/driver/nvidia/gpus", absent)) {
        files.push_back(card.path() / "information");
    }
    std::set<std::string> models;
    for (const fs::path& file : files) {
        std::ifstream stream(file);
        for (std::string line; std::getline(stream, line) && !line.empty();) {
            if (line.starts_with("model") || line.starts_with("Model:") || line.starts_with("CPU part")) {
                models.insert(line);
            }
        }
    }
    return models;
}

/// Reads the entries of `env -0` up to an empty one.
std::map<std::string, std::string> take_variables(std::span<const std::string>& entries) {
    std::map<std::string, std::string> variables;
    for (; !entries.empty() && !entries.front().empty(); entries = entries.subspan(1)) {
        const std::size_t equals = entries.front().find('=');
        variables[entries.front().substr(0, equals)] = entries.front().substr(equals + 1);
    }
    entries = entries.subspan(entries.empty() ? 0 : 1);
    for (const char* own : {"_", "PWD", "OLDPWD", "SHLVL"}) {
        variables.erase(own);
    }
    return variables;
}

} // namespace

Command wrapped(const BuildOptions& options, std::span<const std::string> arguments,
                const Sandbox::Paths& writable) {
    Command command{wrapper_of(options, writable), options.environment};
    command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
    return command;
}

Toolchain inspect_toolchain(const BuildOptions& options, std::span<const std::string> compilers) {
    std::vector<std::string> arguments = {
        "sh", "-c", inspection, "sh", "cc", "c++", "nvcc", "/usr/local/cuda/bin/nvcc", "hipcc"};
    arguments.insert(arguments.end(), compilers.begin(), compilers.end());
    const Captured seen = capture(wrapped(options, arguments));
    if (!seen.exit.succeeded()) {
        throw Error(ErrorKind::bad_input, fmt::format("--wrap '{}' cannot run a command: it {} ({})",
                                                      fmt::join(options.wrapper, " "), seen.exit.describe(),
                                                      last_lines(seen.errors, 1)));
    }
    Toolchain toolchain;
    bool has_cmake = false;
    std::set<std::string> variables;
    for (const std::string& line : entries_of(seen.output, '\n')) {
        has_cmake = has_cmake || line == "has:cmake";
        toolchain.has_ninja = toolchain.has_ninja || line == "has:ninja";
        toolchain.has_ccache = toolchain.has_ccache || line == "has:ccache";
        const std::string rest = line.substr(line.find(':') + 1);
        const std::string name = rest.substr(0, rest.find('='));
        if (line.starts_with("compiler:")) {
            toolchain.identity += rest + "\n";
        } else if (line.starts_with("variable:") &&
                   (affects_builds(name) ||
                    (options.environment.contains(name) && !name.ends_with("PATH")))) {
            variables.insert(rest);
            toolchain.generator =
                name == "CMAKE_GENERATOR" ? rest.substr(name.size() + 1) : toolchain.generator;
        }
    }
    if (!has_cmake) {
        throw Error(ErrorKind::unsupported,
                    options.wrapper.empty() ? "cmake is not on PATH" : "--wrap finds no cmake",
                    "install it to build arms from source");
    }
    toolchain.identity += fmt::format("{}{}{}", variables, hardware(), options.wrapper);
    return toolchain;
}

EnvironmentChanges source_script(const fs::path& script) {
    read_file(script); // names the cause when it cannot be read
    // The script's own output goes to standard error, and it sees no arguments, which setvars.sh would read.
    const char* program = R"(e=$(command -v env); "$e" -0; printf '\0'; . "$0" >&2 </dev/null && "$e" -0)";
    const Captured sourced = capture({{"bash", "-c", program, fs::absolute(script)}});
    const std::vector<std::string> listed = entries_of(sourced.output, '\0');
    std::span<const std::string> entries = listed;
    const std::map<std::string, std::string> before = take_variables(entries);
    const std::map<std::string, std::string> after = take_variables(entries);
    if (!sourced.exit.succeeded() || after.empty()) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("sourcing {} {}{}", script.string(),
                                sourced.exit.succeeded() ? "ends the shell" : sourced.exit.describe(),
                                sourced.errors.empty() ? "" : ": " + last_lines(sourced.errors, 1)));
    }
    EnvironmentChanges changes;
    for (const auto& [name, value] : before) {
        if (!after.contains(name)) {
            changes[name] = std::nullopt;
        }
    }
    for (const auto& [name, value] : after) {
        if (!before.contains(name) || before.at(name) != value) {
            changes[name] = value;
        }
    }
    return changes;
}

int usable_processors() {
    cpu_set_t mask;
    int count = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : 1;
    long quota = 0;
    long period = 0;
    if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
        count = std::min(count, static_cast<int>((quota + period - 1) / period));
    }
    return std::max(count, 1);
}

} // namespace fuselab::bench::builder
