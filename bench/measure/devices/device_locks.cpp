#include "bench/measure/devices/device_locks.hpp"

#include "bench/system/command.hpp"

#include <algorithm>
#include <cctype>

namespace fuselab::bench {
namespace {

std::filesystem::path lock_file(const std::filesystem::path& folder, std::string key) {
    constexpr std::size_t longest_key = 100;
    std::ranges::replace_if(key, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
    return folder / ("fuselab-" + key.substr(0, longest_key) + ".lock");
}

} // namespace

std::filesystem::path lock_folder() {
    const std::string chosen = environment_value("FUSELAB_LOCKS").value_or("");
    return chosen.empty() ? "/tmp" : chosen;
}

DeviceLocks::DeviceLocks(const std::filesystem::path& folder, const std::set<std::string>& keys,
                         const std::function<void(const std::string& key)>& on_wait) {
    // Every run takes its locks in the order of their files, so no two can wait for each other.
    std::map<std::filesystem::path, std::string> files;
    for (const std::string& key : keys) {
        files.emplace(lock_file(folder, key), key);
    }
    for (const auto& [file, key] : files) {
        if (FileLock& lock = locks_.emplace_back(file); !lock.try_lock()) {
            on_wait(key);
            lock.lock();
        }
    }
}

bool is_locked(const std::filesystem::path& folder, const std::string& key) {
    const std::filesystem::path file = lock_file(folder, key);
    return std::filesystem::exists(file) && !FileLock(file).try_lock(FileLock::Mode::shared);
}

} // namespace fuselab::bench
