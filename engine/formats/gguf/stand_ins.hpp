// llama-quantize puts a few tensors of older types into Q4_0, Q4_K and Q5_K models. The engine has no kernels
// for those types, so it widens such tensors as it reads them. A model that is wholly of such a type is still
// refused: its timings would be those of another type.
#pragma once

#include "engine/formats/gguf/format.hpp"

#include <cstddef>
#include <optional>
#include <vector>

namespace fuselab::engine {

/// Q4_1, Q5_0 or Q5_1. A block of 32 values holds a scale, perhaps a minimum, perhaps fifth bits, and
/// nibbles.
struct StandIn {
    bool has_min = false;
    bool has_fifth_bits = false;

    /// Q8_0 holds Q5_0 exactly. A minimum needs f16, whose rounding is a hundredth of the type's own.
    [[nodiscard]] DataType widened_type() const { return has_min ? DataType::f16 : DataType::q8_0; }

    [[nodiscard]] std::size_t stored_bytes(const TensorInfo& tensor) const;
    [[nodiscard]] std::vector<std::byte> widen(const TensorInfo& tensor, const std::byte* stored) const;
};

/// Nothing, unless this is a place where llama-quantize substitutes the type with that number.
std::optional<StandIn> stand_in_for(const TensorInfo& tensor, std::uint32_t type_number);

} // namespace fuselab::engine
