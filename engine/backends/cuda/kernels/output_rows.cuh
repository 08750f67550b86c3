// An output that is f32, or goes straight to a form in which a product reads it.
#pragma once

#include "engine/backends/cuda/kernels/activations.cuh"
#include "engine/backends/cuda/kernels/lowering.hpp"
#include "engine/backends/cuda/kernels/quads.cuh"

namespace fuselab::engine::cuda {

struct OutputRows {
    std::byte* memory;
    int width;
    int rows;
    DataType type;

    static OutputRows of(const Site& site, TensorId id) {
        return {site.addresses[id], site.width(id), site.rows(id), site.graph[id].type};
    }

    [[nodiscard]] __host__ __device__ float* floats() const { return reinterpret_cast<float*>(memory); }

    /// Eight values as f16.
    [[nodiscard]] __device__ std::byte* piece(int row, int panel, int index) const {
        return memory + std::size_t{line_bytes} * rows * panel + swizzled_offset(row, index);
    }

    /// Called by a whole warp, in which each eight lanes have 32 adjacent values, all inside the output or
    /// none.
    __device__ void store(int row, int index, const Quad& quad, bool inside = true) const {
        if (type == DataType::f32) {
            if (inside) {
                quad.store(floats() + row * width + index);
            }
        } else if (type == DataType::f16) {
            if (inside) {
                std::byte* halves = piece(row, index / panel_values, index / 8 % line_pieces);
                reinterpret_cast<uint2*>(halves)[index / 4 % 2] = {pack_halves(quad[0], quad[1]),
                                                                   pack_halves(quad[2], quad[3])};
            }
        } else if (type == DataType::q8_1) {
            store_quantized(row * width + index, quad, inside);
        } else {
            no_kernel_for("type of activation");
        }
    }

private:
    __device__ void store_quantized(int place, const Quad& quad, bool inside) const {
        const int which = lane_index() % 2;
        HalfGroup half;
#pragma unroll
        for (int i = 0; i < half_values; ++i) {
            half.values[i] = __shfl_sync(whole_warp, quad[i % 4], lane_index() / 8 * 8 + 4 * which + i / 4);
        }
        const QuantizedHalf quantized = quantize(half);
        if (inside && lane_index() % 8 < 2) {
            quantized.store(QuantizedRows::in(memory, std::size_t{1} * width * rows),
                            place / half_values + which);
        }
    }
};

} // namespace fuselab::engine::cuda
