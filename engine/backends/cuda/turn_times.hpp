// Times each kernel of a run on one card, from the moments that they note in a TurnLog.
#pragma once

#include "engine/backends/cuda/handles.hpp"

#include <functional>
#include <vector>

namespace fuselab::engine::cuda {

/// The seconds from the end of the kernel before to its own, for each of the `kernels` that `enqueue` puts
/// into the stream. The stream's card is the current one.
std::vector<double> time_turns(std::size_t kernels, cudaStream_t stream,
                               const std::function<void()>& enqueue);

} // namespace fuselab::engine::cuda
