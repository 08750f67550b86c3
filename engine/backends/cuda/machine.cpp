#include "engine/backends/cuda/machine.hpp"

#include "engine/base/error.hpp"

#include <fmt/format.h>

namespace fuselab::engine::cuda {
namespace {

bool enable_peer_access(int reader_card, int owner_card) {
    if (reader_card == owner_card) {
        return true;
    }
    int possible = 0;
    check(cudaDeviceCanAccessPeer(&possible, reader_card, owner_card), "ask for peer access");
    if (possible == 0) {
        return false;
    }
    select_card(reader_card);
    const cudaError_t status = cudaDeviceEnablePeerAccess(owner_card, 0);
    cudaGetLastError(); // a refusal only means that copies go through the host
    return status == cudaSuccess || status == cudaErrorPeerAccessAlreadyEnabled;
}

} // namespace

Machine::Machine(const CudaOptions& options) : options_(options) {
    int cards = 0;
    check(cudaGetDeviceCount(&cards), "find a card");
    for (const int ordinal : options.ordinals) {
        if (ordinal < 0 || ordinal >= cards) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("there is no CUDA{}: the last card is CUDA{}", ordinal, cards - 1));
        }
        auto [queue, device] = open_queue(ordinal);
        queues_.push_back(std::move(queue));
        devices_.push_back(std::move(device));
    }
    const int count = static_cast<int>(queues_.size());
    for (int reader = 0; reader < count && options.peer_copies; ++reader) {
        for (int owner = 0; owner < count; ++owner) {
            if (enable_peer_access(queues_[reader].ordinal, queues_[owner].ordinal)) {
                direct_.emplace(reader, owner);
            }
        }
    }
}

std::shared_ptr<std::byte> Machine::output_memory(std::size_t bytes) {
    if (bytes > output_bytes_) {
        outputs_ = allocate_pinned(bytes);
        output_bytes_ = bytes;
    }
    return outputs_;
}

} // namespace fuselab::engine::cuda
