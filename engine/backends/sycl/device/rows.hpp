// The kernels that work a row or a value at a time. In each, one work-item reads index i and then writes
// index i, so an output may lie exactly over an input.
#pragma once

#include "engine/backends/sycl/device/grid.hpp"
#include "engine/graph/functions.hpp"

#include <functional>

namespace fuselab::engine::oneapi {

/// A work-group for each span. Fused or not, it sums the squares in one order, so the results agree bit for
/// bit.
template <class Name, bool Adds>
void normalise(sycl::queue& queue, const Normalise& k) {
    for_each_group<Name>(queue, 1, k.spans, [=](Place place) {
        const std::int64_t start = place.column() * k.span;
        float squares = 0;
        for (std::int64_t i = start + place.thread(); i < start + k.span; i += group_size) {
            float x = k.input[i];
            if constexpr (Adds) {
                x += k.addend[i];
                k.sum[i] = x;
            }
            squares += x * x;
        }
        auto& partial_sums = place.shared<float[sub_groups]>();
        squares = place.sum_of_lanes(squares);
        if (place.lane() == 0) {
            partial_sums[place.sub_group()] = squares;
        }
        place.barrier();
        const float total = place.sum_of_lanes(place.lane() < sub_groups ? partial_sums[place.lane()] : 0.0F);
        const float scale = sycl::rsqrt(total / static_cast<float>(k.span) + k.epsilon);
        for (std::int64_t i = place.thread(); i < k.span; i += group_size) {
            const float y = (Adds ? k.sum : k.input)[start + i] * scale;
            k.output[start + i] = k.weight != nullptr ? y * k.weight[i] : y;
        }
    });
}

inline void submit(sycl::queue& queue, const Normalise& k) {
    if (k.addend != nullptr) {
        normalise<names::add_rms_norm_f32, true>(queue, k);
    } else if (k.weight != nullptr) {
        normalise<names::rms_norm_f32<true>, false>(queue, k);
    } else {
        normalise<names::rms_norm_f32<false>, false>(queue, k);
    }
}

/// `function(x, a)` gets the operand's value as `a`, where there is one.
template <class Name, class Apply>
void apply_to_each(sycl::queue& queue, const ApplyFunction& k, Apply function) {
    for_each_value<Name>(queue, k.rows, k.input.width, [=](std::int64_t row, std::int64_t i) {
        const StridedRows& operand = k.operand;
        const auto column = static_cast<std::uint32_t>(i) % static_cast<std::uint32_t>(operand.width);
        const float a = operand.values != nullptr ? operand.values[row * operand.stride + column] : k.a;
        k.output[row * k.input.width + i] = function(k.input.values[row * k.input.stride + i], a);
    });
}

inline void submit(sycl::queue& queue, const ApplyFunction& k) {
    switch (k.function) {
    case Function::add:
        return apply_to_each<names::add_f32>(queue, k, std::plus<float>());
    case Function::mul:
        return apply_to_each<names::mul_f32>(queue, k, std::multiplies<float>());
    case Function::silu:
        return apply_to_each<names::silu_f32>(queue, k, [](float x, float) { return silu(x); });
    default:
        return apply_to_each<names::unary_f32>(queue, k, [function = k.function, b = k.b](float x, float a) {
            return apply(function, x, a, b);
        });
    }
}

inline void submit(sycl::queue& queue, const SumParts& k) {
    for_each_value<names::allreduce_f32>(queue, 1, k.values, [=](std::int64_t, std::int64_t i) {
        float sum = k.parts[0][i];
        for (std::size_t part = 1; part < k.count; ++part) {
            sum += k.parts[part][i];
        }
        k.output[i] = sum;
    });
}

} // namespace fuselab::engine::oneapi
