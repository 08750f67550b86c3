#include "engine/runtime/footprint.hpp"

#include "engine/base/error.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace fuselab::engine {

Footprint footprint_of(const Graph& residents, const Backend& backend) {
    Footprint footprint(backend.devices().size());
    for (const Tensor& tensor : residents.tensors) {
        DeviceFootprint& device = footprint[tensor.device];
        (tensor.role == Role::state ? device.cache_bytes : device.weight_bytes) +=
            aligned(backend.stored_bytes(tensor));
    }
    return footprint;
}

Footprint widened(Footprint footprint, const MemoryPlan& plan) {
    for (std::size_t i = 0; i < footprint.size(); ++i) {
        footprint[i].activation_bytes = std::max(footprint[i].activation_bytes, plan.arena_bytes[i]);
        footprint[i].workspace_bytes = std::max(footprint[i].workspace_bytes, plan.workspace_bytes[i]);
    }
    return footprint;
}

void require_fit(const Footprint& footprint, const Hardware& hardware) {
    struct Need {
        const char* buffer;
        std::size_t bytes;
        const char* remedy;
    };
    for (std::size_t i = 0; i < footprint.size(); ++i) {
        if (!hardware.limits[i]) {
            continue;
        }
        const DeviceFootprint& device = footprint[i];
        const std::array needs = {
            Need{"weights", device.weight_bytes, "give this device a smaller share, or use a smaller model"},
            Need{"KV cache", device.cache_bytes, "use a shorter context or a q8_0 cache"},
            Need{"activations", device.activation_bytes, "use a smaller micro-batch"},
            Need{"workspace", device.workspace_bytes, "use a smaller micro-batch"},
        };
        std::size_t free = *hardware.limits[i];
        for (const Need& need : needs) {
            if (need.bytes > free) {
                throw Error(ErrorKind::out_of_memory,
                            fmt::format("{} has no room for its {}: {} bytes ({}) needed, {} bytes ({}) free",
                                        hardware.names[i], need.buffer, need.bytes, size_in_words(need.bytes),
                                        free, size_in_words(free)),
                            need.remedy);
            }
            free -= need.bytes;
        }
    }
}

std::string size_in_words(std::size_t bytes) {
    auto amount = static_cast<double>(bytes);
    const char* unit = "B";
    for (const char* larger : {"KiB", "MiB", "GiB", "TiB"}) {
        if (amount >= 1024) {
            amount /= 1024;
            unit = larger;
        }
    }
    return fmt::format("{:.{}f} {}", amount, bytes < 1024 ? 0 : 2, unit);
}

} // namespace fuselab::engine
