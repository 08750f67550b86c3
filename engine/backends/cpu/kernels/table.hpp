// Builds the table of kernels from an instruction set's vector type. portable.cpp says what that type
// provides.
#pragma once

#include "engine/backends/cpu/kernels/delta_rule.hpp"
#include "engine/backends/cpu/kernels/few_queries.hpp"
#include "engine/backends/cpu/kernels/float_product.hpp"
#include "engine/backends/cpu/kernels/many_queries.hpp"
#include "engine/backends/cpu/kernels/quantized_product.hpp"

namespace fuselab::engine::cpu {

template <class Product>
constexpr WeightKernels kernels_of = {Product::panel_bytes, Product::pack, Product::read_row,
                                      Product::multiply};

template <class Simd>
WeightKernels weight_kernels(DataType type) {
    constexpr int lanes = Simd::lanes;
    switch (type) {
    case DataType::f32:
        return kernels_of<FloatProduct<Simd, float>>;
    case DataType::f16:
        return kernels_of<FloatProduct<Simd, Half>>;
    case DataType::bf16:
        return kernels_of<FloatProduct<Simd, BFloat16>>;
    case DataType::q4_0:
        return kernels_of<QuantizedProduct<Simd, PlainBlocks<BlockQ4, lanes>>>;
    case DataType::q8_0:
        return kernels_of<QuantizedProduct<Simd, PlainBlocks<BlockQ8, lanes>>>;
    case DataType::q4_k:
        return kernels_of<QuantizedProduct<Simd, OffsetBlocks<BlockQ4K, lanes>>>;
    case DataType::q5_k:
        return kernels_of<QuantizedProduct<Simd, OffsetBlocks<BlockQ5K, lanes>>>;
    case DataType::q6_k:
        return kernels_of<QuantizedProduct<Simd, SixBitBlocks<lanes>>>;
    case DataType::i32:
    case DataType::q8_1:
        break;
    }
    throw Error(ErrorKind::internal, "a weight has the type " + std::string(name_of(type)));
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
