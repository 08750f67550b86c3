// The causal convolution by itself, with any number of taps: a thread for each value of the output. A row of
// the history holds the earlier tokens one after another, the oldest first, as delta_net.cuh's does.
#include "engine/backends/cuda/kernels/lowering.hpp"
#include "engine/backends/cuda/kernels/threads.cuh"

namespace fuselab::engine::cuda {
namespace {

struct ConvolveArguments {
    const float* input;
    const float* taps;
    const int* slots;
    float* history;
    float* output;
    int width;
    int past; // one less than the taps
    int snapshots;
};

__global__ void convolve_f32(const ConvolveArguments arguments) {
    take_turn();
    const int channel = blockIdx.y * blockDim.x + threadIdx.x;
    if (channel >= arguments.width) {
        return;
    }
    const int token = blockIdx.x;
    const int past = arguments.past;
    const auto remembered = [&](std::size_t row, int index) -> float& {
        return arguments.history[(row * past + index) * arguments.width + channel];
    };
    const int source = arguments.slots[0];
    const int snapshot = token + 1 + arguments.snapshots - static_cast<int>(gridDim.x);

    float sum = 0;
    for (int tap = 0; tap <= past; ++tap) {
        const int at = token - past + tap;
        const float x = at >= 0       ? arguments.input[at * arguments.width + channel]
                        : source >= 0 ? remembered(source, past + at)
                                      : 0.0F;
        sum = fmaf(arguments.taps[channel * (past + 1) + tap], x, sum);
        if (snapshot > 0 && tap > 0) {
            remembered(arguments.slots[snapshot], tap - 1) = x;
        }
    }
    arguments.output[token * arguments.width + channel] = sum;
}

} // namespace

Launches lower(const Site& site, const Convolve& op) {
    constexpr int threads = 256;
    const Recurrence& history = op.convolution.history;
    const ConvolveArguments arguments{.input = site.at(op.input),
                                      .taps = site.at(op.convolution.taps),
                                      .slots = site.at<int>(history.slots),
                                      .history = site.at(history.state),
                                      .output = site.at(op.output),
                                      .width = site.width(op.input),
                                      .past = site.width(op.convolution.taps) - 1,
                                      .snapshots = site.width(history.slots) - 1};
    return {make_launch(convolve_f32, {{site.rows(op.input), ceil_div(arguments.width, threads)}, threads},
                        arguments)};
}

} // namespace fuselab::engine::cuda
