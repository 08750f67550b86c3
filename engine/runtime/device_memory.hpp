// Owns a model's memory: on each device one buffer of weights and caches, one arena for the activations of
// every evaluation, and one workspace.
#pragma once

#include "engine/models/blocks/residents.hpp"
#include "engine/runtime/evaluation.hpp"
#include "engine/runtime/footprint.hpp"

#include <vector>

namespace fuselab::engine {

class DeviceMemory {
public:
    /// Checks that all fits, then allocates. The hardware must outlive this object.
    DeviceMemory(Hardware& hardware, const Graph& residents, const Footprint& footprint);

    void upload(const Residents& residents);

    [[nodiscard]] const Footprint& footprint() const { return footprint_; }

    /// Enlarges arenas and workspaces, which moves them: no program made before may run again.
    void grow_to(const Footprint& footprint);

    /// Verified. The evaluation must fit the footprint.
    [[nodiscard]] Addresses addresses_for(const Evaluation& evaluation) const;

private:
    struct Buffers {
        Buffer residents;
        Buffer arena;
        Buffer workspace;
    };

    Buffer allocate(std::size_t device, std::size_t bytes, const char* purpose);

    Hardware& hardware_;
    Footprint footprint_;
    std::vector<Buffers> buffers_;      // by device
    std::vector<std::byte*> residents_; // by TensorId
};

} // namespace fuselab::engine
