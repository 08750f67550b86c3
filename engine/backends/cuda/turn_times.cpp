#include "engine/backends/cuda/turn_times.hpp"

#include "engine/backends/cuda/kernels/turn_log.hpp"
#include "engine/backends/cuda/queue.hpp"
#include "engine/base/error.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fuselab::engine::cuda {
namespace {

cudaError_t point_kernels_to(const std::byte* log) {
    for (const void* symbol : turn_log_symbols()) {
        if (const cudaError_t status = cudaMemcpyToSymbol(symbol, static_cast<const void*>(&log), sizeof log);
            status != cudaSuccess) {
            return status;
        }
    }
    return cudaDeviceSynchronize();
}

/// Kernels write to the log for as long as this lives.
class Logging {
public:
    explicit Logging(const std::byte* log) { check(point_kernels_to(log), "start timing"); }
    Logging(const Logging&) = delete;
    Logging& operator=(const Logging&) = delete;
    ~Logging() { point_kernels_to(nullptr); }
};

} // namespace

std::vector<double> time_turns(std::size_t kernels, cudaStream_t stream,
                               const std::function<void()>& enqueue) {
    const std::size_t turns = kernels + 1;
    std::vector<TurnLog> log(1 + 2 * turns); // with room for kernels that break the rule and note twice
    const std::size_t bytes = log.size() * sizeof(TurnLog);
    const Buffer on_card = allocate_zeroed(bytes);
    const Launch last = last_turn_launch();
    {
        const Logging logging(on_card.get());
        enqueue();
        cuda::enqueue(last, stream, false);
        check(cudaMemcpyAsync(log.data(), on_card.get(), bytes, cudaMemcpyDeviceToHost, stream),
              "read times");
        check(cudaStreamSynchronize(stream), "run the kernels");
    }
    if (log.front() != turns) {
        throw Error(ErrorKind::internal, fmt::format("{} kernels noted {} turns", turns, log.front()));
    }
    const std::span moments = std::span(log).subspan(1, turns);
    std::ranges::sort(moments);
    std::vector<double> seconds(kernels);
    for (std::size_t i = 0; i < kernels; ++i) {
        seconds[i] = 1e-9 * static_cast<double>(moments[i + 1] - moments[i]);
    }
    return seconds;
}

} // namespace fuselab::engine::cuda
