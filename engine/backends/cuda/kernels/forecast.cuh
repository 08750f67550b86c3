// Memory is idle during attention, since what is read next depends on a router that has yet to run. But the
// stream changes little from one layer to the next. So one block of experts applies the next one's router to
// its own input, and the mat-vec before that router brings the likeliest experts into L2.
//
// A forecast changes no result. One that is wrong, or is read before it has been written, only wastes a
// fetch.
#pragma once

#include "engine/backends/cuda/kernels/lookahead.cuh"
#include "engine/backends/cuda/kernels/ranking.cuh"
#include "engine/backends/cuda/kernels/strip_plan.cuh"

namespace fuselab::engine::cuda {

/// Works out the logits, but for a positive factor. The block of each strip of the output has one expert.
struct Forecaster {
    static_assert(width_per_forecast == strip_rows);

    const float4* router;
    const float4* norm_weight;
    const float4* input;
    float* logits;
    int experts; // 0 for no forecast
    int quads;   // in a row

    static Forecaster of(const Site& site, const Experts& own) {
        const std::optional<Forecast>& next = site.overlap.forecast;
        return next ? Forecaster{.router = site.at<float4>(next->router),
                                 .norm_weight = site.at<float4>(next->norm_weight),
                                 .input = site.at<float4>(own.input),
                                 .logits = site.forecast_logits,
                                 .experts = site.rows(next->router),
                                 .quads = site.width(next->router) / 4}
                    : Forecaster{};
    }

    /// For the dot warps, while they have nothing else to do.
    __device__ void multiply(float (&partials)[dot_warps], int warp) const {
        if (!has_expert()) {
            return;
        }
        float sum = 0;
#pragma unroll 2
        for (int i = threadIdx.x; i < quads; i += dot_threads) {
            const float4 weights = __ldcg(router + blockIdx.x * quads + i);
            const float4 factors = __ldcg(norm_weight + i);
            const float4 x = __ldcg(input + i);
            sum += (weights.x * factors.x * x.x + weights.y * factors.y * x.y) +
                   (weights.z * factors.z * x.z + weights.w * factors.w * x.w);
        }
        sum = warp_sum(sum);
        if (lane_index() == 0) {
            partials[warp] = sum;
        }
    }

    /// For one thread, once the dot warps have met.
    __device__ void store(const float (&partials)[dot_warps]) const {
        if (has_expert()) {
            float sum = 0;
#pragma unroll
            for (const float partial : partials) {
                sum += partial;
            }
            logits[blockIdx.x] = sum;
        }
    }

private:
    __device__ bool has_expert() const {
#if __CUDA_ARCH__ >= 900
        return static_cast<int>(blockIdx.x) < experts;
#else
        return false; // with no dependent launch, no warp is idle
#endif
    }
};

/// Each block fetches its share of every likely expert: first the gates, then the up and the down matrices.
struct ExpertLookahead {
    const float* logits;
    int experts;
    int count; // 0 for no forecast
    Shares stacks[3];

    static ExpertLookahead of(const Site& site, const Experts& next, int blocks) {
        ExpertLookahead lookahead{.logits = site.forecast_logits,
                                  .experts = site.width(next.logits),
                                  // The surer half is all that there is time for.
                                  .count = ceil_div(static_cast<int>(next.chosen), 2)};
        Shares* shares = lookahead.stacks;
        for (const TensorId id : {next.stacks.gate, next.stacks.up, next.stacks.down}) {
            const std::size_t bytes = Matrix::of(site.graph[id]).expert_bytes;
            const std::size_t block_bytes = round_up(ceil_div(bytes, blocks), 128);
            *shares++ = {site.addresses[id], bytes, static_cast<int>(block_bytes),
                         static_cast<int>(ceil_div(bytes, block_bytes))};
        }
        return lookahead;
    }

    __device__ void fetch(Prefetcher& prefetcher) const {
        int own = 0; // lane s has the expert of slot s
        with_ranking(logits, experts,
                     [&](auto ranking) { own = ranking.take(count, [](int, int) {}).index; });
#pragma unroll 1
        for (const Shares& stack : stacks) {
#pragma unroll 1
            for (int slot = 0; slot < count; ++slot) {
                if (!stack.fetch(prefetcher, blockIdx.x, __shfl_sync(whole_warp, own, slot))) {
                    return;
                }
            }
        }
    }
};

} // namespace fuselab::engine::cuda
