#include "engine/formats/gguf/stand_ins.hpp"

#include "engine/formats/blocks.hpp"

#include <cstring>

namespace fuselab::engine {
namespace {

constexpr int block_values = 32;

template <class Field>
Field take(const std::byte*& next) {
    Field field;
    std::memcpy(&field, next, sizeof(field));
    next += sizeof(field);
    return field;
}

} // namespace

std::size_t StandIn::stored_bytes(const TensorInfo& tensor) const {
    const std::size_t block_bytes = sizeof(BlockQ4) + (has_min ? sizeof(Half) : 0) + (has_fifth_bits ? 4 : 0);
    return tensor.width / block_values * tensor.rows * tensor.matrices * block_bytes;
}

std::vector<std::byte> StandIn::widen(const TensorInfo& tensor, const std::byte* stored) const {
    std::vector<std::byte> widened(tensor.bytes());
    for (std::size_t offset = 0; offset < widened.size(); offset += bytes_of(widened_type(), block_values)) {
        const auto scale = take<Half>(stored);
        const float min = has_min ? to_float(take<Half>(stored)) : 0;
        const std::uint32_t fifth_bits = has_fifth_bits ? take<std::uint32_t>(stored) : 0;
        const BlockQ4 low{.codes = take<decltype(BlockQ4::codes)>(stored)};
        const auto code = [&](int i) {
            return low.codes.get(i) | static_cast<int>((fifth_bits >> i) & 1U) << 4;
        };
        if (has_min) {
            std::array<Half, block_values> halves{};
            for (int i = 0; i < block_values; ++i) {
                halves[i] = to_half(to_float(scale) * static_cast<float>(code(i)) + min);
            }
            std::memcpy(&widened[offset], halves.data(), sizeof(halves));
        } else {
            BlockQ8 block{.scale = scale};
            for (int i = 0; i < block_values; ++i) {
                block.codes[i] = static_cast<std::int8_t>(code(i) - 16);
            }
            std::memcpy(&widened[offset], &block, sizeof(block));
        }
    }
    return widened;
}

std::optional<StandIn> stand_in_for(const TensorInfo& tensor, std::uint32_t type_number) {
    constexpr std::uint32_t q4_1 = 3;
    constexpr std::uint32_t q5_0 = 6;
    constexpr std::uint32_t q5_1 = 7;
    if (tensor.width % block_values != 0) {
        return std::nullopt;
    }
    // Given an importance matrix, it raises the first layers' down matrices of a Q4_0 model.
    if (type_number == q4_1 && tensor.name.find(".ffn_down") != std::string::npos) {
        return StandIn{.has_min = true};
    }
    // These stand in for Q4_K and Q5_K in rows that are not whole blocks of those.
    if ((type_number == q5_0 || type_number == q5_1) && tensor.width % BlockQ4K::values != 0) {
        return StandIn{.has_min = type_number == q5_1, .has_fifth_bits = true};
    }
    return std::nullopt;
}

} // namespace fuselab::engine
