// Finding the largest of some floats, the lowest index first among equals, by integer comparisons.
#pragma once

#include "engine/backends/cuda/kernels/lowering.hpp"
#include "engine/backends/cuda/kernels/threads.cuh"

#include <climits>

namespace fuselab::engine::cuda {

/// Below the key of every float.
inline constexpr int no_key = INT_MIN;

/// An integer that sorts as the float does. NaN gets a place too, so that a search always finds a real index.
__device__ inline int sort_key(float value) {
    const int bits = __float_as_int(value + 0.0F); // -0 becomes 0, and every NaN the same one
    return bits < 0 ? bits ^ INT_MAX : bits;
}

__device__ inline float value_of(int key) {
    return __int_as_float(key < 0 ? key ^ INT_MAX : key);
}

struct Ranked {
    int key = no_key;
    int index = INT_MAX;

    /// Indices must come in rising order.
    __device__ void consider(int other_key, int other_index) {
        if (other_key > key) {
            *this = {other_key, other_index};
        }
    }
};

__device__ inline Ranked warp_best(Ranked own) {
    const int key = __reduce_max_sync(whole_warp, own.key);
    return {key, __reduce_min_sync(whole_warp, own.key == key ? own.index : INT_MAX)};
}

/// One token's experts in falling order, for a whole warp. Each lane holds `LaneExperts` adjacent ones,
/// sorted, so that finding the next takes one reduction: the first weight waits for as many as are chosen.
template <int LaneExperts>
class ExpertRanking {
public:
    __device__ ExpertRanking(const float* logits, int count) {
#pragma unroll
        for (int i = 0; i < LaneExperts; ++i) {
            const int expert = lane_index() * LaneExperts + i;
            own_[i] = {expert < count ? sort_key(__ldcg(logits + expert)) : no_key, expert};
        }
#pragma unroll
        for (int round = 0; round < LaneExperts;
             ++round) { // only neighbours swap, so equals keep their order
#pragma unroll
            for (int i = round % 2; i + 1 < LaneExperts; i += 2) {
                const Ranked first = own_[i];
                const Ranked second = own_[i + 1];
                own_[i] = second.key > first.key ? second : first;
                own_[i + 1] = second.key > first.key ? first : second;
            }
        }
    }

    /// Takes the best of those that are left.
    __device__ Ranked next() {
        const int key = __reduce_max_sync(whole_warp, own_[0].key);
        const unsigned holders = __ballot_sync(whole_warp, own_[0].key == key);
        const Ranked best{key, __shfl_sync(whole_warp, own_[0].index, __ffs(holders) - 1)};
        const unsigned own_bit = 1U << lane_index();
        const bool was_own = (holders & (2 * own_bit - 1)) == own_bit;
#pragma unroll
        for (int i = 0; i < LaneExperts; ++i) {
            own_[i] = !was_own ? own_[i] : i + 1 < LaneExperts ? own_[i + 1] : Ranked{};
        }
        return best;
    }

    /// Takes `count` experts, at most one for each lane, calling `on_choice(slot, expert)` as each is found.
    /// Lane s gets the expert of slot s.
    template <class OnChoice>
    __device__ Ranked take(int count, OnChoice on_choice) {
        Ranked own;
#pragma unroll 1
        for (int slot = 0; slot < count; ++slot) {
            const Ranked best = next();
            on_choice(slot, best.index);
            own = slot == lane_index() ? best : own;
        }
        return own;
    }

    /// Takes `chosen` experts. Lane s gets the weight of slot s.
    template <class OnChoice>
    __device__ float choose(int chosen, bool renormalise, OnChoice on_choice) {
        const int own_key = take(chosen, on_choice).key;
        const float largest = value_of(__shfl_sync(whole_warp, own_key, 0));
        const auto weight_of = [&](int key) { return key == no_key ? 0.0F : expf(value_of(key) - largest); };
        const float weight = weight_of(own_key);
        float total = weight;
        if (!renormalise) {
#pragma unroll
            for (const Ranked& left : own_) {
                total += weight_of(left.key);
            }
        }
        return weight / warp_sum(total);
    }

private:
    Ranked own_[LaneExperts];
};

/// Calls `action(ranking)` with the narrowest one that holds `count` experts.
template <class Action>
__device__ void with_ranking(const float* logits, int count, Action action) {
    if (count <= max_experts / 4) {
        action(ExpertRanking<max_experts / 4 / warp_threads>(logits, count));
    } else if (count <= max_experts / 2) {
        action(ExpertRanking<max_experts / 2 / warp_threads>(logits, count));
    } else {
        action(ExpertRanking<max_experts / warp_threads>(logits, count));
    }
}

} // namespace fuselab::engine::cuda
