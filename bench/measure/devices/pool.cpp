#include "bench/measure/devices/pool.hpp"

#include "bench/system/command.hpp"
#include "bench/system/interrupt.hpp"

#include <fmt/core.h>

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

DevicePool::DevicePool(std::vector<Vendor> vendors, std::filesystem::path lock_folder, double wait_seconds,
                       const Gate::Say& say)
    : map_(std::move(vendors)),
      gate_(wait_seconds, say, pause_for),
      lock_folder_(std::move(lock_folder)),
      say_(say) {}

DeviceLease DevicePool::occupy(const Placement& placement) {
    DeviceLocks locks(lock_folder_, placement.keys, [this](const std::string& key) {
        if (awaited_.insert(key).second) {
            say_(fmt::format("another fuselab run is using {}; waiting for it", key));
        }
    });
    std::vector<std::string> warnings = await_quiet(placement);
    if (!placement.problem.empty()) {
        warnings.insert(warnings.begin(), "the GPUs' conditions are not recorded: " + placement.problem);
    }
    return {std::move(locks), Meter(placement.devices), std::move(warnings)};
}

std::vector<std::string> DevicePool::await_quiet(const Placement& placement) {
    std::vector<std::string> warnings;
    for (const auto& device : placement.devices) {
        if (const auto warning = gate_.wait_for(*device)) {
            warnings.push_back(*warning);
        }
    }
    return warnings;
}

} // namespace fuselab::bench
