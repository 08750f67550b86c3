// The convolution and the gated delta rule. Neither writes the snapshot that it starts from, so work-items
// need no order among them.
#pragma once

#include "engine/backends/sycl/device/grid.hpp"

namespace fuselab::engine::oneapi {

inline float starting_value(const Snapshots& snapshots, std::int64_t i) {
    return snapshots.slots[0] < 0 ? 0.0F : snapshots.state[snapshots.slots[0] * snapshots.width + i];
}

/// Where the state goes with so many tokens still to come; null if it is not kept.
inline float* snapshot_for(const Snapshots& snapshots, std::int64_t tokens_left) {
    const std::int64_t slot = snapshots.count - tokens_left;
    return slot > 0 ? snapshots.state + snapshots.slots[slot] * snapshots.width : nullptr;
}

/// A work-item for each channel of each token. A history is the last rows of the input, the oldest first.
inline void submit(sycl::queue& queue, const ConvolveRows& k) {
    for_each_value<names::convolve_f32>(queue, k.tokens, k.channels, [=](std::int64_t token, std::int64_t c) {
        float* history = snapshot_for(k.history, k.tokens - 1 - token);
        float sum = 0;
        for (std::int64_t j = 0; j < k.tap_count; ++j) {
            const std::int64_t source = token + j - (k.tap_count - 1);
            const float x = source >= 0 ? k.input[source * k.channels + c]
                                        : starting_value(k.history, (token + j) * k.channels + c);
            sum += k.taps[c * k.tap_count + j] * x;
            if (history != nullptr && j > 0) {
                history[(j - 1) * k.channels + c] = x;
            }
        }
        k.output[token * k.channels + c] = sum;
    });
}

/// A lane's share of a query, of a key, or of one value's row of the state.
using HeadShare = std::array<float, DeltaRule::head_width / lanes>;

inline float dot_of_shares(Place place, const HeadShare& a, const HeadShare& b) {
    float sum = 0;
    for (std::size_t j = 0; j < a.size(); ++j) {
        sum += a[j] * b[j];
    }
    return place.sum_of_lanes(sum);
}

inline HeadShare unit_head(Place place, const float* head, float epsilon) {
    HeadShare share;
    for (std::size_t j = 0; j < share.size(); ++j) {
        share[j] = head[j * lanes + place.lane()];
    }
    const float scale = sycl::rsqrt(dot_of_shares(place, share, share) + epsilon);
    for (float& value : share) {
        value *= scale;
    }
    return share;
}

/// A sub-group for each value of each head keeps that row of the state in registers through all the tokens.
inline void submit(sycl::queue& queue, const DeltaRule& k) {
    constexpr std::int64_t width = DeltaRule::head_width;
    for_each_group<names::gated_delta_net>(queue, k.heads, width / sub_groups, [=](Place place) {
        const std::int64_t head = place.row();
        const std::int64_t value = head * width + place.column() * sub_groups + place.sub_group();
        const std::int64_t key_head =
            k.sharing == Sharing::tiled ? head % k.key_heads : head / (k.heads / k.key_heads);
        HeadShare state;
        for (std::size_t j = 0; j < state.size(); ++j) {
            state[j] = starting_value(k.memory, value * width + j * lanes + place.lane());
        }
        for (std::int64_t token = 0; token < k.tokens; ++token) {
            const float* input = k.input + token * (2 * k.key_heads + k.heads) * width;
            const HeadShare query = unit_head(place, input + key_head * width, k.epsilon);
            const HeadShare key = unit_head(place, input + (k.key_heads + key_head) * width, k.epsilon);
            const float kept = sycl::exp(k.decay[token * k.heads + head]);
            const float correction =
                k.strength[token * k.heads + head] *
                (input[2 * k.key_heads * width + value] - kept * dot_of_shares(place, state, key));
            float* snapshot = snapshot_for(k.memory, k.tokens - 1 - token);
            for (std::size_t j = 0; j < state.size(); ++j) {
                state[j] = kept * state[j] + correction * key[j];
                if (snapshot != nullptr) {
                    snapshot[value * width + j * lanes + place.lane()] = state[j];
                }
            }
            const float answer = dot_of_shares(place, state, query) * sycl::rsqrt(static_cast<float>(width));
            if (place.lane() == 0) {
                k.output[token * k.heads * width + value] = answer;
            }
        }
    });
}

} // namespace fuselab::engine::oneapi
