// Choosing experts or a token, and summing what the chosen experts give.
#pragma once

#include "engine/backends/sycl/device/grid.hpp"
#include "engine/graph/functions.hpp"

#include <limits>

namespace fuselab::engine::oneapi {

/// Ranked by falling value, then by rising index.
struct Candidate {
    float value;
    std::int32_t index;

    [[nodiscard]] bool precedes(const Candidate& other) const {
        return value > other.value || (value == other.value && index < other.index);
    }
};

/// The best of a row after `previous`, found by a sub-group. Among NaNs it is still an index of the row.
inline Candidate next_best(Place place, const float* row, std::int32_t width, const Candidate& previous) {
    Candidate best{-std::numeric_limits<float>::infinity(), width - 1};
    for (std::int32_t i = place.lane(); i < width; i += lanes) {
        if (const Candidate candidate{row[i], i}; previous.precedes(candidate) && candidate.precedes(best)) {
            best = candidate;
        }
    }
    const sycl::sub_group group = place.item.get_sub_group();
    const float value = sycl::reduce_over_group(group, best.value, sycl::maximum<>());
    return {value,
            sycl::reduce_over_group(group, best.value == value ? best.index : width - 1, sycl::minimum<>())};
}

/// A sub-group for each row.
template <class Name>
void choose(sycl::queue& queue, const ChooseLargest& k) {
    for_each_group<Name>(queue, 1, pieces(k.rows, sub_groups), [=](Place place) {
        const std::int64_t token = place.column() * sub_groups + place.sub_group();
        if (token >= k.rows) {
            return;
        }
        const float* row = k.input + token * k.width;
        std::int32_t* indices = k.indices + token * k.chosen;
        Candidate best{std::numeric_limits<float>::infinity(), -1};
        float largest = 0;
        float total = 0;
        for (std::int64_t slot = 0; slot < k.chosen; ++slot) {
            best = next_best(place, row, static_cast<std::int32_t>(k.width), best);
            largest = slot == 0 ? best.value : largest;
            total += sycl::exp(best.value - largest);
            if (place.lane() == 0) {
                indices[slot] = best.index;
            }
        }
        if (k.shares == nullptr) {
            return;
        }
        if (!k.renormalise) {
            total = 0;
            for (std::int64_t i = place.lane(); i < k.width; i += lanes) {
                total += sycl::exp(row[i] - largest);
            }
            total = place.sum_of_lanes(total);
        }
        for (std::int64_t slot = 0; place.lane() == 0 && slot < k.chosen; ++slot) {
            k.shares[token * k.chosen + slot] = sycl::exp(row[indices[slot]] - largest) / total;
        }
    });
}

inline void submit(sycl::queue& queue, const ChooseLargest& k) {
    k.shares != nullptr ? choose<names::route_experts>(queue, k) : choose<names::arg_max_f32>(queue, k);
}

/// A work-item reads its value of the addend before it writes, so it is safe in place.
inline void submit(sycl::queue& queue, const SumExperts& k) {
    for_each_value<names::moe_reduce_f32>(queue, k.rows, k.width, [=](std::int64_t row, std::int64_t i) {
        float sum = 0;
        for (std::int64_t term = row * k.terms; term < (row + 1) * k.terms; ++term) {
            sum += k.input[term * k.width + i] * (k.weights != nullptr ? k.weights[term] : 1.0F);
        }
        const std::int64_t at = row * k.width + i;
        if (k.shared != nullptr) {
            sum += k.shared[at] * sigmoid(k.shared_logit[row]);
        }
        k.output[at] = k.addend != nullptr ? sum + k.addend[at] : sum;
    });
}

} // namespace fuselab::engine::oneapi
