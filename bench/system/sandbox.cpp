#include "bench/system/sandbox.hpp"

#include "bench/system/capture.hpp"
#include "bench/system/files.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <set>

namespace fuselab::bench {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> entries_matching(const fs::path& folder, Patterns patterns) {
    std::set<fs::path> found;
    std::error_code absent;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
        if (matches(entry.path().filename(), patterns)) {
            found.insert(entry.path());
        }
    }
    return found;
}

/// Listed, since a whole read-only root would show every key on the machine, and its sockets would still
/// work.
std::set<fs::path> system_paths() {
    std::set<fs::path> paths = entries_matching("/", {"usr", "bin", "sbin", "lib*", "sys"});
    paths.merge(entries_matching("/etc", {"alternatives", "ld.so.*", "passwd", "group", "localtime",
                                          "*-release", "*_version", "OpenCL", "vulkan"}));
    paths.merge(entries_matching("/opt", {"cuda*", "nvidia", "rocm*", "amdgpu", "intel", "rh"}));
    return paths;
}

void hide_secrets_in(std::vector<std::string>& words, const fs::path& shown, const Sandbox::Paths& secrets) {
    std::error_code absent;
    const fs::path real_shown = fs::canonical(shown, absent);
    for (const fs::path& secret : secrets) {
        const fs::path real = fs::canonical(secret, absent);
        if (absent || real_shown.empty() || !is_inside(real, real_shown)) {
            continue;
        }
        const fs::path place = real == real_shown ? shown : shown / real.lexically_relative(real_shown);
        if (fs::is_directory(real)) {
            words.insert(words.end(), {"--tmpfs", place});
        } else {
            words.insert(words.end(), {"--ro-bind", "/dev/null", place});
        }
    }
}

/// A ".." after a name is refused, since that name may be a link itself.
bool leads_inside(const fs::path& link, const fs::path& root) {
    const fs::path target = fs::read_symlink(link);
    const auto first_name = std::find_if(target.begin(), target.end(),
                                         [](const fs::path& part) { return part != ".." && part != "."; });
    const fs::path end = (link.parent_path() / target).lexically_normal();
    const bool climbs_out =
        std::count(target.begin(), first_name, "..") >= std::ranges::distance(link.lexically_relative(root));
    return std::find(first_name, target.end(), "..") == target.end() && !climbs_out &&
           (is_inside(end, root) || is_inside(end, "/usr"));
}

} // namespace

std::vector<std::string> Sandbox::wrapper(const Paths& also_writable) const {
    // Root keeps its capabilities unless they are dropped.
    std::vector<std::string> words{"bwrap",         "--unshare-all", "--die-with-parent",
                                   "--new-session", "--cap-drop",    "ALL",
                                   "--proc",        "/proc",         "--dev",
                                   "/dev",          "--tmpfs",       "/tmp"};
    for (const fs::path& device : entries_matching("/dev", {"nvidia*", "dri", "kfd", "dxg"})) {
        words.insert(words.end(), {"--dev-bind", device, device});
    }
    const auto show = [&](const char* how, const auto& paths) {
        for (const fs::path& path : paths) {
            words.insert(words.end(), {how, path, path});
            hide_secrets_in(words, path, secret);
        }
    };
    show("--ro-bind-try", system_paths());
    show("--ro-bind-try",
         std::set(readable.begin(), readable.end())); // sorted: a folder before what is in it
    show("--bind-try", writable);
    show("--bind-try", also_writable);
    words.emplace_back("--");
    return words;
}

void Sandbox::require_working() const {
    const std::string remedy = "install bubblewrap and allow user namespaces, or give --no-sandbox to run "
                               "strangers' code unconfined";
    if (!find_program("bwrap")) {
        throw Error(ErrorKind::unsupported, "there is no sandbox, since bwrap is not on PATH", remedy);
    }
    Command trial{wrapper()};
    trial.arguments.insert(trial.arguments.end(), {"/bin/sh", "-c", ":"});
    if (const Captured result = capture(trial); !result.exit.succeeded()) {
        throw Error(ErrorKind::unsupported,
                    fmt::format("the sandbox does not start ({})", last_lines(result.errors, 1)), remedy);
    }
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
