// Rotation, the KV cache, and attention over it.
#pragma once

#include "engine/backends/sycl/device/grid.hpp"

#include <limits>

namespace fuselab::engine::oneapi {

/// A work-item for each two values of a head: it reads both before it writes either, so it is safe in place.
inline void submit(sycl::queue& queue, const Rotate& k) {
    const auto couples = static_cast<std::uint32_t>(pieces(k.head_width, 2));
    for_each_value<names::rope_f32>(
        queue, k.tokens, k.heads * couples, [=](std::int64_t token, std::uint32_t n) {
            const std::int64_t head = (token * k.heads + n / couples) * k.head_width;
            const std::int64_t i = n % couples;
            if (i >= k.pairs) {
                for (std::int64_t at = 2 * i; at < sycl::min(2 * i + 2, k.head_width); ++at) {
                    k.output[head + at] = k.input[head + at];
                }
                return;
            }
            const bool adjacent = k.pairing == Pairing::adjacent;
            const std::int64_t first = head + (adjacent ? 2 * i : i);
            const std::int64_t second = first + (adjacent ? 1 : k.pairs);
            const float angle = static_cast<float>(*k.position + token) * k.frequencies[i];
            const float cosine = sycl::cos(angle) * k.magnitude;
            const float sine = sycl::sin(angle) * k.magnitude;
            const float x = k.input[first];
            const float y = k.input[second];
            k.output[first] = x * cosine - y * sine;
            k.output[second] = x * sine + y * cosine;
        });
}

inline void submit(sycl::queue& queue, const StoreRows& k) {
    for_each_value<names::store_kv>(queue, k.tokens, k.width, [=](std::int64_t token, std::int64_t i) {
        reinterpret_cast<sycl::half*>(k.cache)[(*k.position + token) * k.width + i] =
            k.input[token * k.width + i];
    });
}

/// A softmax over some of the positions, with its weights relative to the largest score among them.
struct PartialAttention {
    float largest;
    float total;
    float values[Attend::widest_head];
};

/// The sub-group takes every fourth position, and its lanes share out a head's values. A lane touches only
/// its own values of `part`.
inline void attend_to_share(Place place, const Attend& k, PartialAttention& part) {
    const std::int64_t token = place.row();
    const std::int64_t head = place.column();
    const float* query = k.query + (token * k.heads + head) * k.head_width;
    const std::int64_t kv_head = head / (k.heads / k.kv_heads);
    for (int i = place.lane(); i < k.head_width; i += lanes) {
        part.values[i] = 0;
    }
    float largest = std::numeric_limits<float>::lowest();
    float total = 0;
    for (std::int64_t position = place.sub_group(); position <= *k.position + token; position += sub_groups) {
        const std::int64_t start = (position * k.kv_heads + kv_head) * k.head_width;
        const sycl::half* key = reinterpret_cast<const sycl::half*>(k.keys) + start;
        const sycl::half* value = reinterpret_cast<const sycl::half*>(k.values) + start;
        float score = 0;
        for (int i = place.lane(); i < k.head_width; i += lanes) {
            score += query[i] * static_cast<float>(key[i]);
        }
        score = place.sum_of_lanes(score) * k.scale;
        const float new_largest = sycl::fmax(largest, score);
        const float kept = sycl::exp(largest - new_largest);
        const float weight = sycl::exp(score - new_largest);
        for (int i = place.lane(); i < k.head_width; i += lanes) {
            part.values[i] = part.values[i] * kept + weight * static_cast<float>(value[i]);
        }
        total = total * kept + weight;
        largest = new_largest;
    }
    if (place.lane() == 0) {
        part.largest = largest;
        part.total = total;
    }
}

/// A work-group for each token and head, which joins the softmaxes of its sub-groups.
inline void submit(sycl::queue& queue, const Attend& k) {
    for_each_group<names::flash_attention>(queue, k.tokens, k.heads, [=](Place place) {
        auto& parts = place.shared<PartialAttention[sub_groups]>();
        attend_to_share(place, k, parts[place.sub_group()]);
        place.barrier();
        float largest = parts[0].largest;
        for (const PartialAttention& part : parts) {
            largest = sycl::fmax(largest, part.largest);
        }
        for (int i = place.thread(); i < k.head_width; i += group_size) {
            float sum = 0;
            float total = 0;
            for (const PartialAttention& part : parts) {
                const float weight = sycl::exp(part.largest - largest);
                sum += weight * part.values[i];
                total += weight * part.total;
            }
            k.output[(place.row() * k.heads + place.column()) * k.head_width + i] = sum / total;
        }
    });
}

} // namespace fuselab::engine::oneapi
