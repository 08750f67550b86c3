// A block normalises one span in two passes, and a thread takes the same values in both.
//
// In place: a thread writes only values that it has already read, and its second pass reads the sum where
// there is one, since that may have replaced either input. All forms add up their squares in one order and
// agree bit for bit.
#include "engine/backends/cuda/kernels/output_rows.cuh"

#include <algorithm>

namespace fuselab::engine::cuda {
namespace {

struct NormArguments {
    const float* input;
    const float* addend;
    const float* weight;
    float* sum;
    OutputRows output;
    int span;
    float epsilon;
};

template <bool Adds, int Count>
__device__ void normalise(const NormArguments& arguments, bool weighted) {
    using Floats = Packet<float, Count>;
    __shared__ float partials[warp_threads];
    const std::size_t start = static_cast<std::size_t>(blockIdx.x) * arguments.span;
    const int stride = blockDim.x * Count;

    float squares = 0;
#pragma unroll 2
    for (int first = threadIdx.x * Count; first < arguments.span; first += stride) {
        Floats x = Floats::load(arguments.input + start + first);
        if constexpr (Adds) {
            const Floats addend = Floats::load(arguments.addend + start + first);
            for (int i = 0; i < Count; ++i) {
                x.values[i] += addend[i];
            }
            x.store(arguments.sum + start + first);
        }
        for (int i = 0; i < Count; ++i) {
            squares = fmaf(x[i], x[i], squares);
        }
    }
    const float mean = block_sum(squares, partials) / static_cast<float>(arguments.span);
    const float scale = 1.0F / sqrtf(mean + arguments.epsilon);

    const int row_spans = arguments.output.width / arguments.span;
    const int row = blockIdx.x / row_spans;
    const int span_start = blockIdx.x % row_spans * arguments.span;
#pragma unroll 2
    for (int first = threadIdx.x * Count; first - lane_index() * Count < arguments.span; first += stride) {
        const bool inside = first < arguments.span;
        Floats x = inside ? Floats::load((Adds ? arguments.sum : arguments.input) + start + first) : Floats{};
        const Floats weight = inside && weighted ? Floats::load(arguments.weight + first) : Floats{};
        for (int i = 0; i < Count; ++i) {
            x.values[i] = weighted ? x[i] * scale * weight[i] : x[i] * scale;
        }
        if constexpr (Count == 4) {
            arguments.output.store(row, span_start + first, x, inside);
        } else if (inside) {
            x.store(arguments.output.floats() + start + first);
        }
    }
}

template <bool Adds>
__device__ void normalise_span(const NormArguments& arguments, bool weighted) {
    for (int i = threadIdx.x * 16; weighted && blockIdx.x == 0 && i < arguments.span; i += blockDim.x * 16) {
        prefetch(arguments.weight + i);
    }
    take_turn();
    if (arguments.span % 4 == 0) {
        normalise<Adds, 4>(arguments, weighted);
    } else {
        normalise<Adds, 1>(arguments, weighted);
    }
}

template <bool Multiplies>
__global__ void __launch_bounds__(1024) rms_norm_f32(const NormArguments arguments) {
    normalise_span<false>(arguments, Multiplies);
}

__global__ void __launch_bounds__(1024) add_rms_norm_f32(const NormArguments arguments) {
    normalise_span<true>(arguments, arguments.weight != nullptr);
}

} // namespace

Launches lower(const Site& site, const RmsNorm& op) {
    const NormArguments arguments{.input = site.at(op.input),
                                  .addend = op.add ? site.at(op.add->addend) : nullptr,
                                  .weight = site.at(op.norm.weight),
                                  .sum = op.add ? site.at(op.add->sum) : nullptr,
                                  .output = OutputRows::of(site, op.output),
                                  .span = static_cast<int>(op.span),
                                  .epsilon = op.norm.epsilon};
    // A few spans are a matter of latency and get a thread for each load; many must share the
    // multiprocessors.
    const int spans = static_cast<int>(site.graph[op.input].values() / op.span);
    const int most_threads = spans > site.card.multiprocessors ? 256 : 1024;
    const Grid grid{{spans}, std::min(round_up(ceil_div(arguments.span, 4), warp_threads), most_threads)};
    if (op.add) {
        return {make_launch(add_rms_norm_f32, grid, arguments)};
    }
    return {make_launch(op.norm.weight ? rms_norm_f32<true> : rms_norm_f32<false>, grid, arguments)};
}

} // namespace fuselab::engine::cuda
