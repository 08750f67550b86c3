// What the two forms of the gated delta rule share. A row of the state holds each head's S, with a row of
// keys for each value. A row of the convolution's history holds three tokens, the oldest first.
#pragma once

#include "engine/backends/cuda/kernels/output_rows.cuh"
#include "engine/graph/functions.hpp"

namespace fuselab::engine::cuda {

static_assert(delta_width == warp_values, "a warp takes a head, a quad to a lane");

inline constexpr int past_tokens = fused_taps - 1;

/// One token's effect on one head.
struct DeltaGates {
    float log_decay = 0;
    float strength = 0;
};

/// The pointers of an optional part that is absent are null.
struct DeltaArguments {
    const float* input;
    const float* decay;
    const float* strength;
    OutputRows output;
    int first_row; // of the output
    float* state;
    const int* slots;
    int snapshots;
    int tokens;
    int key_heads;
    int value_heads;
    Sharing sharing;
    float epsilon;

    const float* taps;
    float* history;

    const float* bias;
    const float* rate;

    const float* gate;
    const float* norm_weight;
    float norm_epsilon;

    [[nodiscard]] __host__ __device__ int channels() const {
        return (2 * key_heads + value_heads) * delta_width;
    }

    /// How many value heads share a key head.
    [[nodiscard]] __device__ int group() const { return value_heads / key_heads; }
    [[nodiscard]] __device__ int key_head_of(int head) const {
        return sharing == Sharing::tiled ? head % key_heads : head / group();
    }
    [[nodiscard]] __device__ int value_head_of(int key_head, int member) const {
        return sharing == Sharing::tiled ? member * key_heads + key_head : key_head * group() + member;
    }

    [[nodiscard]] __device__ float* matrix(std::size_t row, int head) const {
        return state + (row * value_heads + head) * (delta_width * delta_width);
    }
    [[nodiscard]] __device__ float* remembered(std::size_t row, int token) const {
        return history + (row * past_tokens + token) * channels();
    }
};

/// Makes a head's gates of their projections. Its own weights may be read before the kernels ahead have
/// ended.
class HeadGates {
public:
    __device__ HeadGates(const DeltaArguments& arguments, int head)
        : arguments_(arguments),
          head_(head),
          bias_(arguments.rate != nullptr ? arguments.bias[head] : 0),
          rate_(arguments.rate != nullptr ? arguments.rate[head] : 0) {}

    /// Past the last token, gates that change nothing.
    [[nodiscard]] __device__ DeltaGates of(int token) const {
        if (token >= arguments_.tokens) {
            return {};
        }
        const float decay = arguments_.decay[token * arguments_.value_heads + head_];
        const float strength = arguments_.strength[token * arguments_.value_heads + head_];
        if (arguments_.rate == nullptr) {
            return {decay, strength};
        }
        return {softplus(decay + bias_) * rate_, sigmoid(strength)};
    }

private:
    const DeltaArguments& arguments_;
    int head_;
    float bias_;
    float rate_;
};

/// Within a few units in the last place, and with no branch, so that several can overlap.
__device__ inline float quick_silu(float x) {
    return __fdividef(x, 1.0F + __expf(-x));
}

__device__ inline float convolved(const Quad& taps, float oldest, float older, float old, float newest) {
    return quick_silu(fmaf(taps[3], newest, fmaf(taps[2], old, fmaf(taps[1], older, taps[0] * oldest))));
}

/// What a query is multiplied by, beside the inverse of its length.
inline constexpr float query_scale = 0.08838834764831845F;
static_assert(delta_width == 128, "the scale is one over its root");

/// This lane's share of the gated norm's weight.
__device__ inline Quad gated_norm_weight(const DeltaArguments& arguments) {
    return arguments.norm_weight != nullptr ? Quad::load(arguments.norm_weight + 4 * lane_index())
                                            : Quad{{1, 1, 1, 1}};
}

/// Called by a whole warp, which has one head.
__device__ inline Quad gated_norm(Quad head, const Quad& weight, const Quad& gate, float epsilon) {
    const float scale = rsqrtf(warp_sum(dot(head, head)) / delta_width + epsilon);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        head.values[i] = head[i] * scale * weight[i] * quick_silu(gate[i]);
    }
    return head;
}

/// For any number of tokens, keeping the state after the last alone, in the first slot.
Launches chunked_delta_net(const DeltaArguments& arguments, std::byte* workspace);
std::size_t chunked_workspace_bytes(const Tensor& output, int key_heads);

} // namespace fuselab::engine::cuda
