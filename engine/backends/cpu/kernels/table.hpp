// Builds the table of kernels from an instruction set's vector type. portable.cpp says what that type
// provides.
#pragma once

#include "engine/backends/cpu/kernels/delta_rule.hpp"
#include "engine/backends/cpu/kernels/few_queries.hpp"
#include "engine/backends/cpu/kernels/float_product.hpp"
#include "engine/backends/cpu/kernels/many_queries.hpp"
#include "engine/backends/cpu/kernels/quantized_product.hpp"

namespace fuselab::engine::cpu {

template <class Simd>
WeightKernels weight_kernels(DataType type) {
    WeightKernels kernels{};
    with_block_or_number(type, [&]<class Block>() {
        if constexpr (std::is_class_v<Block>) {
            using Product = QuantizedProduct<Simd, typename Block::Code>;
            kernels = {Product::panel_bytes, Product::template pack<Block>, Product::read_row,
                       Product::multiply};
        } else {
            using Product = FloatProduct<Simd, Block>;
            kernels = {Product::panel_bytes, Product::pack, Product::read_row, Product::multiply};
        }
    });
    return kernels;
}

template <class Simd>
constexpr Kernels kernel_table = {
    .panel_rows = panel_vectors * Simd::lanes,
    .tile_columns = Simd::tile_columns,
    .weights = weight_kernels<Simd>,
    .quantize = Vectors<Simd>::quantize,
    .to_halves = Vectors<Simd>::to_halves,
    .sum_of_squares = Vectors<Simd>::sum_of_squares,
    .silu = Vectors<Simd>::silu,
    .sigmoid = Vectors<Simd>::sigmoid,
    .hadamard = Vectors<Simd>::hadamard,
    .delta_rule = DeltaRule<Simd>::run,
    .attention_scratch_bytes = AttentionTiles<Simd>::scratch_bytes,
    .attend_few = FewQueries<Simd>::attend,
    .attend_many = ManyQueries<Simd>::attend,
};

} // namespace fuselab::engine::cpu
