// Keeps two runs off one device, whoever started them. The system frees the locks of a run that dies.
#pragma once

#include "bench/system/files.hpp"

#include <functional>
#include <set>
#include <string>
#include <vector>

namespace fuselab::bench {

/// $FUSELAB_LOCKS, or /tmp: the one folder that all users of a machine share, whatever their TMPDIR.
std::filesystem::path lock_folder();

class DeviceLocks {
public:
    DeviceLocks() = default;
    /// Returns once it has them all, and tells `on_wait` of each key that another run holds.
    DeviceLocks(const std::filesystem::path& folder, const std::set<std::string>& keys,
                const std::function<void(const std::string& key)>& on_wait);

private:
    std::vector<FileLock> locks_;
};

/// Whether a run holds that device now.
bool is_locked(const std::filesystem::path& folder, const std::string& key);

} // namespace fuselab::bench
