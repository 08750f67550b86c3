#include "bench/system/sandbox.hpp"

#include "bench/system/capture.hpp"
#include "bench/system/files.hpp"
#include "bench/system/folders.hpp"
#include "bench/system/machine.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view warden_file = "lib/fuselab/fuselab-sandbox";

/// A ".." after a name is refused, since that name may be a link itself.
bool leads_inside(const fs::path& link, const fs::path& root) {
    const fs::path target = fs::read_symlink(link);
    const auto first_name = std::find_if(target.begin(), target.end(),
                                         [](const fs::path& part) { return part != ".." && part != "."; });
    const fs::path end = (link.parent_path() / target).lexically_normal();
    const bool climbs_out =
        std::count(target.begin(), first_name, "..") >= std::ranges::distance(link.lexically_relative(root));
    return std::find(first_name, target.end(), "..") == target.end() && !climbs_out && is_inside(end, root);
}

/// Ubuntu lets bwrap make its namespaces, and AppArmor then denies it every use of them.
std::string remedy_for(std::string_view complaint) {
    if (contains(complaint, "uid map: Permission denied") || contains(complaint, "Failed RTM_NEW")) {
        return fmt::format("AppArmor needs a profile for it: sudo cp {} /etc/apparmor.d/ && sudo systemctl "
                           "reload apparmor",
                           support_file("share/fuselab/deploy/apparmor/fuselab-bwrap").string());
    }
    return "install bubblewrap 0.8 or newer, and allow user namespaces";
}

EnvironmentChanges with_line(EnvironmentChanges environment, const char* variable, const fs::path& path) {
    std::optional<std::string>& lines = environment[variable];
    lines = (lines ? *lines + '\n' : "") + path.string();
    return environment;
}

} // namespace

std::int64_t SandboxCaps::usual_memory_bytes() {
    return total_memory_bytes().value_or(INT64_MAX) / 4 * 3;
}

std::vector<std::string> Sandbox::wrapper(const Paths& writable) const {
    std::vector<std::string> words{support_file(warden_file), std::to_string(caps.memory_bytes),
                                   std::to_string(caps.threads), std::to_string(caps.disk_bytes)};
    for (const auto& [flag, paths] :
         {std::pair("--read", &readable), std::pair("--write", &writable), std::pair("--hide", &secret)}) {
        for (const fs::path& path : *paths) {
            words.insert(words.end(), {flag, path});
        }
    }
    words.emplace_back("--");
    return words;
}

void Sandbox::require_working() const {
    if (!find_program("bwrap")) {
        throw Error(ErrorKind::unsupported, "there is no sandbox, since bwrap is not on PATH",
                    remedy_for(""));
    }
    Command trial{wrapper()};
    trial.arguments.insert(trial.arguments.end(), {"/bin/sh", "-c", ":"});
    if (const Captured result = capture(trial); !result.exit.succeeded()) {
        throw Error(ErrorKind::unsupported,
                    fmt::format("the sandbox does not start ({})", last_lines(result.errors, 1)),
                    remedy_for(result.errors));
    }
}

bool is_sandbox(std::span<const std::string> wrapper) {
    return !wrapper.empty() && wrapper.front().ends_with(warden_file);
}

EnvironmentChanges with_readable(EnvironmentChanges environment, const fs::path& path) {
    return with_line(std::move(environment), readable_variable, path);
}

EnvironmentChanges with_writable(EnvironmentChanges environment, const fs::path& folder) {
    return with_line(std::move(environment), writable_variable, folder);
}

void disarm(const fs::path& folder, const fs::path& root) {
    std::vector<fs::path> doomed;
    fs::permissions(folder, fs::perms::owner_all, fs::perm_options::add);
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
        const fs::file_status status = entry.symlink_status();
        if (fs::is_directory(status) || fs::is_regular_file(status)) {
            const fs::perms needed = fs::is_directory(status) ? fs::perms::owner_all : fs::perms::owner_read;
            const fs::perms safe =
                (status.permissions() | needed) & ~(fs::perms::set_uid | fs::perms::set_gid);
            if (safe != status.permissions()) {
                fs::permissions(entry, safe);
            }
        } else if (!fs::is_symlink(status) || !leads_inside(entry, root)) {
            doomed.push_back(entry);
        }
    }
    for (const fs::path& path : doomed) {
        fs::remove(path);
    }
}

} // namespace fuselab::bench
