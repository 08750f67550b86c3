#include "engine/backends/cuda/handles.hpp"

#include "engine/base/error.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fuselab::engine::cuda {

void check(cudaError_t status, std::string_view action) {
    if (status == cudaSuccess) {
        return;
    }
    cudaGetLastError(); // a failed allocation must not be blamed on a later call too
    const std::string cause = fmt::format("CUDA failed to {}: {}", action, cudaGetErrorString(status));
    if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction) {
        throw Error(ErrorKind::unsupported, cause,
                    "build fuselab on this machine, or name this card in CMAKE_CUDA_ARCHITECTURES");
    }
    throw Error(status == cudaErrorMemoryAllocation ? ErrorKind::out_of_memory : ErrorKind::system, cause);
}

void select_card(int ordinal) {
    check(cudaSetDevice(ordinal), "select a card");
}

Stream make_stream() {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
    return Stream(stream);
}

Event make_event() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
    return Event(event);
}

PinnedMemory allocate_pinned(std::size_t bytes) {
    void* memory = nullptr;
    check(
        cudaHostAlloc(&memory, std::max<std::size_t>(bytes, 1), cudaHostAllocPortable | cudaHostAllocMapped),
        fmt::format("pin {} bytes of host memory", bytes));
    return PinnedMemory(static_cast<std::byte*>(memory));
}

Buffer allocate_zeroed(std::size_t bytes) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, std::max<std::size_t>(bytes, 1)), fmt::format("allocate {} bytes", bytes));
    Buffer buffer(static_cast<std::byte*>(memory), Destroyer<cudaFree>{});
    check(cudaMemset(memory, 0, bytes), "clear a buffer");
    check(cudaStreamSynchronize(nullptr), "clear a buffer");
    return buffer;
}

} // namespace fuselab::engine::cuda
