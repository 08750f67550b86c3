#include "bench/system/folders.hpp"

#include "bench/system/command.hpp"
#include "engine/base/error.hpp"

#include <fmt/core.h>

namespace fuselab::bench {
namespace {

std::filesystem::path path_in(const char* variable) {
    return environment_value(variable).value_or("");
}

/// The XDG rule: a relative path in its variable is ignored.
std::filesystem::path user_path(const char* own_variable, const char* xdg_variable, const char* under_home,
                                const char* name) {
    if (const auto chosen = path_in(own_variable); !chosen.empty()) {
        return std::filesystem::absolute(chosen);
    }
    if (const auto folder = path_in(xdg_variable); folder.is_absolute()) {
        return folder / name;
    }
    if (const auto home = path_in("HOME"); !home.empty()) {
        return home / under_home / name;
    }
    throw Error(ErrorKind::bad_input, "HOME is not set", fmt::format("set it, or {}", own_variable));
}

} // namespace

std::filesystem::path cache_folder() {
    return user_path("FUSELAB_CACHE", "XDG_CACHE_HOME", ".cache", "fuselab");
}

std::filesystem::path default_database() {
    return user_path("FUSELAB_DB", "XDG_DATA_HOME", ".local/share", "fuselab/runs.db");
}

std::filesystem::path program_folder() {
    return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

std::optional<std::filesystem::path> find_support_file(const std::filesystem::path& relative) {
    const std::filesystem::path path = program_folder().parent_path() / relative;
    return std::filesystem::exists(path) ? std::optional(path) : std::nullopt;
}

std::filesystem::path support_file(const std::filesystem::path& relative) {
    if (const auto found = find_support_file(relative)) {
        return *found;
    }
    throw Error(ErrorKind::system, relative.string() + " is missing beside " + program_folder().string(),
                "build or install fuselab again");
}

} // namespace fuselab::bench
