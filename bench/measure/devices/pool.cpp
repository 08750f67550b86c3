#include "bench/measure/devices/pool.hpp"

#include "bench/system/interrupt.hpp"

#include <fmt/core.h>

namespace fuselab::bench {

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
    std::vector<std::string> warnings;
    if (!placement.problem.empty()) {
        warnings.push_back("the GPUs' conditions are not recorded: " + placement.problem);
    }
    for (const auto& device : placement.devices) {
        if (const auto warning = gate_.wait_for(*device)) {
            warnings.push_back(*warning);
        }
    }
    return {std::move(locks), Meter(placement.devices), std::move(warnings)};
}

} // namespace fuselab::bench
