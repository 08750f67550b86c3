#include "engine/runtime/device_memory.hpp"

#include "engine/base/error.hpp"
#include "engine/plan/verifier.hpp"

#include <fmt/format.h>

#include <utility>

namespace fuselab::engine {

DeviceMemory::DeviceMemory(Hardware& hardware, const Graph& residents, const Footprint& footprint)
    : hardware_(hardware),
      footprint_(footprint_of(residents, *hardware.backend)),
      buffers_(footprint.size()) {
    grow_to(footprint);
    std::vector<std::byte*> next;
    for (std::size_t device = 0; device < buffers_.size(); ++device) {
        const std::size_t bytes = footprint[device].weight_bytes + footprint[device].cache_bytes;
        buffers_[device].residents = allocate(device, bytes, "weights and KV cache");
        next.push_back(buffers_[device].residents.get());
    }
    for (const Tensor& tensor : residents.tensors) {
        residents_.push_back(next[tensor.device]);
        next[tensor.device] += aligned(hardware_.backend->stored_bytes(tensor));
    }
}

void DeviceMemory::upload(const Residents& residents) {
    // A weight that lies in pieces in the file is first gathered on the host, about this much at a time.
    constexpr std::size_t most_gathered_bytes = std::size_t{256} << 20U;
    std::vector<Upload> uploads;
    std::vector<std::vector<std::byte>> gathered;
    std::size_t gathered_bytes = 0;
    for (const WeightSource& source : residents.sources()) {
        const Tensor& tensor = residents.graph()[source.id];
        std::byte* const destination = residents_[index_of(source.id)];
        if (source.in_one_piece()) {
            uploads.push_back(
                {tensor, source.address(source.slice.rows[0].first, source.slice.columns[0].first),
                 source.whole.row_bytes(), source.whole.row_bytes() * source.whole.rows, destination});
            continue;
        }
        const std::size_t row_bytes = bytes_of(tensor.type, tensor.width);
        uploads.push_back({tensor, gathered.emplace_back(source.gathered()).data(), row_bytes,
                           row_bytes * tensor.rows, destination});
        gathered_bytes += tensor.bytes();
        if (gathered_bytes > most_gathered_bytes) {
            hardware_.backend->upload(std::exchange(uploads, {}));
            gathered.clear();
            gathered_bytes = 0;
        }
    }
    if (!uploads.empty()) {
        hardware_.backend->upload(uploads);
    }
}

Buffer DeviceMemory::allocate(std::size_t device, std::size_t bytes, const char* purpose) {
    try {
        return bytes == 0 ? Buffer() : hardware_.backend->allocate(static_cast<int>(device), bytes);
    } catch (const Error& error) {
        throw error.within(fmt::format("{} bytes for the {} of {}", bytes, purpose, hardware_.names[device]));
    }
}

void DeviceMemory::grow_to(const Footprint& footprint) {
    require_fit(footprint, hardware_);
    for (std::size_t device = 0; device < buffers_.size(); ++device) {
        const auto grow = [&](Buffer& buffer, std::size_t& bytes, std::size_t wanted, const char* purpose) {
            if (wanted > bytes) {
                buffer.reset(); // first, so that the old and the new need not fit together
                bytes = 0;
                buffer = allocate(device, wanted, purpose);
                bytes = wanted;
            }
        };
        DeviceFootprint& held = footprint_[device];
        grow(buffers_[device].arena, held.activation_bytes, footprint[device].activation_bytes,
             "activations");
        grow(buffers_[device].workspace, held.workspace_bytes, footprint[device].workspace_bytes,
             "workspace");
    }
}

Addresses DeviceMemory::addresses_for(const Evaluation& evaluation) const {
    Addresses residents{.tensors = residents_};
    std::vector<std::byte*> arenas;
    for (const Buffers& buffers : buffers_) {
        arenas.push_back(buffers.arena.get());
        residents.workspaces.push_back(buffers.workspace.get());
    }
    Addresses addresses = bind_addresses(evaluation.graph, evaluation.memory, arenas, std::move(residents));
    verify_addresses(evaluation.graph, addresses, *hardware_.backend);
    return addresses;
}

} // namespace fuselab::engine
