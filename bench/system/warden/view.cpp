#include "bench/system/warden/view.hpp"

#include "bench/system/files.hpp"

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
                                          "*-release", "*_version", "nvcc.profile", "OpenCL", "vulkan"}));
    paths.merge(entries_matching("/opt", {"cuda*", "nvidia", "rocm*", "amdgpu", "intel", "rh"}));
    return paths;
}

class View {
public:
    explicit View(const Sandbox::Paths& secrets) : secrets_(secrets) {}

    void add(std::initializer_list<std::string> words) { words_.insert(words_.end(), words); }

    /// A file system in memory. Nothing would count what is written there, so in the end it is read-only.
    void add_sealed(const char* how, const fs::path& place) {
        add({how, place});
        sealed_.insert(place);
    }

    /// A set has a folder before what is in it.
    void show(const char* how, const std::set<fs::path>& paths) {
        for (const fs::path& path : paths) {
            add({how, path, path});
            std::erase_if(sealed_, [&](const fs::path& covered) { return is_inside(covered, path); });
            hide_secrets_in(path);
        }
    }

    std::vector<std::string> finish() {
        for (const fs::path& place : sealed_) {
            add({"--remount-ro", place});
        }
        return std::move(words_);
    }

private:
    void hide_secrets_in(const fs::path& shown) {
        std::error_code absent;
        const fs::path real_shown = fs::canonical(shown, absent);
        for (const fs::path& secret : secrets_) {
            const fs::path real = fs::canonical(secret, absent);
            if (absent || real_shown.empty() || !is_inside(real, real_shown)) {
                continue;
            }
            const fs::path place = real == real_shown ? shown : shown / real.lexically_relative(real_shown);
            if (fs::is_directory(real)) {
                add_sealed("--tmpfs", place);
            } else {
                add({"--ro-bind", "/dev/null", place});
            }
        }
    }

    const Sandbox::Paths& secrets_;
    std::vector<std::string> words_;
    std::set<fs::path> sealed_;
};

} // namespace

std::vector<std::string> bubblewrap_arguments(const Sandbox& sandbox, const Sandbox::Paths& writable,
                                              const fs::path& root) {
    View view(sandbox.secret);
    view.add({"bwrap", "--unshare-all", "--die-with-parent", "--new-session"});
    view.add({"--cap-drop", "ALL"});                  // root would keep its capabilities
    view.add({"--unshare-user", "--disable-userns"}); // in a namespace of its own it could mount more memory
    view.add({"--bind", root, "/", "--proc", "/proc", "--dir", "/tmp", "--setenv", "TMPDIR", "/tmp"});
    view.add_sealed("--dev", "/dev");
    view.add({"--size", std::to_string(sandbox.caps.memory_bytes / 4), "--tmpfs", "/dev/shm"});
    view.show("--dev-bind", entries_matching("/dev", {"nvidia*", "dri", "kfd", "dxg"}));
    view.show("--ro-bind-try", system_paths());
    view.show("--ro-bind-try", {sandbox.readable.begin(), sandbox.readable.end()});
    view.show("--bind-try", {writable.begin(), writable.end()});
    return view.finish();
}

} // namespace fuselab::bench
