// Reference conversions between f32 and each weight type, in GGUF's layout. Rows are whole blocks, at any
// alignment.
#pragma once

#include "engine/formats/data_type.hpp"

#include <cstddef>
#include <span>
#include <vector>

namespace fuselab::engine {

/// The values that back ends compute with, which for TQ4_1S are rounded to eight bits.
void dequantize_row(DataType type, const std::byte* row, std::span<float> values);

/// Q4_0 and Q8_0 round as llama.cpp does, so that quantized caches agree. The others take each group's range
/// and do not search for better scales.
void quantize_row(DataType type, std::span<const float> values, std::byte* row);

std::vector<float> dequantized(DataType type, std::span<const std::byte> bytes);
std::vector<std::byte> quantized(DataType type, std::span<const float> values);

} // namespace fuselab::engine
