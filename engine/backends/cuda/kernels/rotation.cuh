// One warp's work on one head: its norm and its rotation.
#pragma once

#include "engine/backends/cuda/kernels/lowering.hpp"
#include "engine/backends/cuda/kernels/quads.cuh"

namespace fuselab::engine::cuda {

struct RotationArguments {
    const int* position;
    const float* frequencies;
    int pairs;
    int head_width;
    Pairing pairing;
    float magnitude;

    static RotationArguments of(const Site& site, const Rotation& rotation) {
        return {site.at<int>(rotation.position),
                site.at(rotation.frequencies),
                site.width(rotation.frequencies),
                static_cast<int>(rotation.head_width),
                rotation.pairing,
                rotation.magnitude};
    }
};

/// The heads of a query or a key, before their norm.
struct Heads {
    const float* values;
    int width; // of a token's row
    bool normalised;
    const float* norm_weight; // may be null
    float epsilon;

    static Heads of(const Site& site, TensorId tensor, const std::optional<Norm>& norm) {
        return {site.at(tensor), site.width(tensor), norm.has_value(), norm ? site.at(norm->weight) : nullptr,
                norm ? norm->epsilon : 0};
    }
};

/// The turns of one position, worked out once for any number of heads. Lane l has pairs l, l + 32 and so on.
template <int WidestHead>
class HeadRotation {
public:
    static constexpr int lane_pairs = WidestHead / 2 / warp_threads;
    static constexpr int lane_quads = ceil_div(WidestHead, warp_values);

    /// This lane's values of one head.
    struct Head {
        float2 pairs[lane_pairs] = {};
        float squares[lane_quads] = {};
    };

    __device__ HeadRotation(const RotationArguments& rotation, int position)
        : head_width_(rotation.head_width) {
#pragma unroll
        for (int i = 0; i < lane_pairs; ++i) {
            const int pair = lane_index() + i * warp_threads;
            turns_[i] = {2 * pair, 2 * pair + 1, 1, 0};
            if (pair < rotation.pairs) {
                float sine = 0;
                float cosine = 0;
                sincosf(static_cast<float>(position) * rotation.frequencies[pair], &sine, &cosine);
                const bool adjacent = rotation.pairing == Pairing::adjacent;
                turns_[i] = {adjacent ? 2 * pair : pair, adjacent ? 2 * pair + 1 : pair + rotation.pairs,
                             cosine * rotation.magnitude, sine * rotation.magnitude};
            }
        }
    }

    /// A head with a norm must be a multiple of four wide.
    __device__ Head load(const float* values, const Heads& heads) const {
        Head head = pairs_of(values);
#pragma unroll
        for (int i = 0; i < lane_quads; ++i) {
            if (const int index = i * warp_values + 4 * lane_index();
                heads.normalised && index < head_width_) {
                const Quad quad = Quad::load(values + index);
                head.squares[i] = dot(quad, quad);
            }
        }
        return head;
    }

    /// This lane's share of the norm's weight, which no running kernel writes.
    __device__ Head weight_of(const Heads& heads) const {
        return heads.norm_weight != nullptr ? pairs_of(heads.norm_weight) : Head{};
    }

    /// The squares add up in rms_norm.cu's order, so a cache holds the same bits whichever kernel filled it.
    __device__ Head normalised(Head head, const Heads& heads, const Head& weight) const {
        if (!heads.normalised) {
            return head;
        }
        const bool weighted = heads.norm_weight != nullptr;
        float squares = 0;
#pragma unroll
        for (const float own : head.squares) {
            squares += warp_sum(own);
        }
        const float scale = 1.0F / sqrtf(squares / static_cast<float>(head_width_) + heads.epsilon);
#pragma unroll
        for (int i = 0; i < lane_pairs; ++i) {
            head.pairs[i].x = head.pairs[i].x * scale * (weighted ? weight.pairs[i].x : 1.0F);
            head.pairs[i].y = head.pairs[i].y * scale * (weighted ? weight.pairs[i].y : 1.0F);
        }
        return head;
    }

    /// Safe over the head's own source: a lane writes the places that it read.
    __device__ void store_rotated(const Head& head, float* values) const {
#pragma unroll
        for (int i = 0; i < lane_pairs; ++i) {
            const Turn& turn = turns_[i];
            if (turn.second < head_width_) {
                values[turn.first] = head.pairs[i].x * turn.cosine - head.pairs[i].y * turn.sine;
                values[turn.second] = head.pairs[i].x * turn.sine + head.pairs[i].y * turn.cosine;
            }
        }
    }

private:
    struct Turn {
        int first;
        int second;
        float cosine;
        float sine;
    };

    __device__ Head pairs_of(const float* values) const {
        Head head;
#pragma unroll
        for (int i = 0; i < lane_pairs; ++i) {
            if (turns_[i].second < head_width_) {
                head.pairs[i] = {values[turns_[i].first], values[turns_[i].second]};
            }
        }
        return head;
    }

    Turn turns_[lane_pairs];
    int head_width_;
};

} // namespace fuselab::engine::cuda
