// How kernels are laid over a device, and the names by which a tracer sees them.
#pragma once

#include "engine/backends/sycl/kernels.hpp"

#include <sycl/sycl.hpp>

namespace fuselab::engine::oneapi {

/// A SYCL kernel is named by a type. These are the names that the field knows.
namespace names {
class q4_0;
class q8_0;
class q6_k;
class plain;
class glu;

template <class Weights>
class get_rows;
template <bool Weighted>
class rms_norm_f32;
class add_rms_norm_f32;
class add_f32;
class mul_f32;
class silu_f32;
class unary_f32;
class quantize_q8_1;
template <class Weights, class Epilogue>
class mul_mat_vec_q;
template <class Weights, class Epilogue>
class mul_mat_q;
class mul_mat_vec_f;
class route_experts;
class arg_max_f32;
class moe_reduce_f32;
class convolve_f32;
class gated_delta_net;
class rope_f32;
class store_kv;
class flash_attention;
class allreduce_f32;
} // namespace names

inline constexpr int lanes = 16; // of a sub-group: the one size that every Intel GPU has
inline constexpr int sub_groups = 4;
inline constexpr int group_size = lanes * sub_groups;

constexpr std::int64_t pieces(std::int64_t total, std::int64_t piece) {
    return (total + piece - 1) / piece;
}

/// Where a work-item is in a grid of work-groups.
struct Place {
    sycl::nd_item<2> item;

    [[nodiscard]] std::int64_t row() const { return item.get_group(0); }
    [[nodiscard]] std::int64_t column() const { return item.get_group(1); }
    [[nodiscard]] int thread() const { return item.get_local_id(1); }
    [[nodiscard]] int sub_group() const { return item.get_sub_group().get_group_linear_id(); }
    [[nodiscard]] int lane() const { return item.get_sub_group().get_local_linear_id(); }

    [[nodiscard]] float sum_of_lanes(float value) const {
        return sycl::reduce_over_group(item.get_sub_group(), value, sycl::plus<>());
    }

    /// Memory that the work-group shares. Each call site has its own.
    template <class Value>
    [[nodiscard]] Value& shared() const {
        return *sycl::ext::oneapi::group_local_memory_for_overwrite<Value>(item.get_group());
    }

    void barrier() const { sycl::group_barrier(item.get_group()); }
};

/// Runs `body(place)` in `rows` x `columns` work-groups.
template <class Name, class Body>
void for_each_group(sycl::queue& queue, std::int64_t rows, std::int64_t columns, Body body) {
    const sycl::nd_range<2> grid(sycl::range<2>(rows, columns * group_size), sycl::range<2>(1, group_size));
    queue.parallel_for<Name>(grid, [=](sycl::nd_item<2> item)
                                       [[sycl::reqd_sub_group_size(lanes)]] { body(Place{item}); });
}

/// Runs `body(row, i)` in a work-item for each value of a table.
template <class Name, class Body>
void for_each_value(sycl::queue& queue, std::int64_t rows, std::int64_t width, Body body) {
    for_each_group<Name>(queue, rows, pieces(width, group_size), [=](Place place) {
        if (const std::int64_t i = place.column() * group_size + place.thread(); i < width) {
            body(place.row(), i);
        }
    });
}

} // namespace fuselab::engine::oneapi
