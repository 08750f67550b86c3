#include "bench/system/warden/usage.hpp"

#include "bench/system/folder_tree.hpp"
#include "engine/base/numbers.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>

namespace fuselab::bench {
namespace {

/// A process may end at any moment, and then has no entries.
std::vector<std::filesystem::path> entries_of(pid_t process, const char* folder) {
    std::vector<std::filesystem::path> entries;
    std::error_code ended;
    for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/{}", process, folder), ended);
         !ended && entry != end(entry); entry.increment(ended)) {
        entries.push_back(entry->path());
    }
    return entries;
}

/// Any thread tells of the whole process, but for one that has ended.
std::int64_t memory_bytes_of(const std::filesystem::path& thread) {
    std::int64_t kibibytes = 0;
    std::ifstream status(thread / "status");
    for (std::string line; std::getline(status, line);) {
        if (line.starts_with("RssAnon:") || line.starts_with("RssShmem:") || line.starts_with("VmSwap:")) {
            kibibytes += leading_number<std::int64_t>(trimmed(split(line, ":").back())).value_or(0);
        }
    }
    return kibibytes * 1024;
}

std::int64_t bytes_of(const struct stat& status) {
    constexpr std::int64_t block_bytes = 512;
    constexpr std::int64_t largest_bytes = 1LL << 42U; // so that no sum overflows
    return std::min(std::max<std::int64_t>(status.st_size, status.st_blocks * block_bytes), largest_bytes);
}

} // namespace

ProcessUsage usage_of_descendants() {
    ProcessUsage usage;
    for (std::vector<pid_t> waiting{getpid()}; !waiting.empty();) {
        const pid_t process = waiting.back();
        waiting.pop_back();
        const std::vector<std::filesystem::path> threads = entries_of(process, "task");
        for (const std::filesystem::path& thread : threads) {
            std::ifstream children(thread / "children");
            for (pid_t child = 0; children >> child;) {
                waiting.push_back(child);
            }
        }
        if (process != getpid() && !threads.empty()) {
            usage.processes.push_back(process);
            usage.threads += std::ssize(threads);
            usage.memory_bytes += memory_bytes_of(threads.back());
        }
    }
    return usage;
}

std::optional<std::int64_t> disk_bytes_of(const Sandbox::Paths& folders,
                                          const std::vector<pid_t>& processes) {
    constexpr std::size_t most_files = 500'000;
    std::int64_t bytes = 0;
    const auto count = [&](const std::filesystem::path&, const struct stat& status) {
        bytes += bytes_of(status);
    };
    for (const std::filesystem::path& folder : folders) {
        if (exists(folder) && !walk_tree(open_folder(folder), most_files, count)) {
            return std::nullopt;
        }
    }
    std::map<std::pair<dev_t, ino_t>, std::int64_t> nameless;
    for (const pid_t process : processes) {
        for (const std::filesystem::path& descriptor : entries_of(process, "fd")) {
            struct stat status{};
            if (stat(descriptor.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 0) {
                nameless[{status.st_dev, status.st_ino}] = bytes_of(status);
            }
        }
    }
    for (const auto& [file, its_bytes] : nameless) {
        bytes += its_bytes;
    }
    return bytes;
}

} // namespace fuselab::bench
