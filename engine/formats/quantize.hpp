// Reference conversions between f32 and each weight type, in GGUF's layout. Rows are whole blocks, at any
// alignment.
#pragma once

#include "engine/formats/data_type.hpp"

#include <array>
#include <cstddef>
#include <span>
#include <vector>

namespace fuselab::engine {

inline constexpr std::array weight_types = {DataType::f32,  DataType::f16,  DataType::bf16, DataType::q4_0,
                                            DataType::q8_0, DataType::q4_k, DataType::q5_k, DataType::q6_k};

void dequantize_row(DataType type, const std::byte* row, std::span<float> values);

/// Q4_0 and Q8_0 round as llama.cpp does, so that quantized caches agree. The K types take each group's range
/// and do not search for better scales.
void quantize_row(DataType type, std::span<const float> values, std::byte* row);

std::vector<float> dequantized(DataType type, std::span<const std::byte> bytes);
std::vector<std::byte> quantized(DataType type, std::span<const float> values);

} // namespace fuselab::engine
