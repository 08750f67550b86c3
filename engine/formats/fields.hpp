// The ways in which GGUF's blocks pack small numbers into bytes. Setting one expects its bits to be zero.
#pragma once

#include "engine/formats/coding.hpp"

namespace fuselab::engine {

using GroupCodes = std::array<std::uint8_t, group_values>;

/// `Count` numbers of `Bits` bits. A run of `Run` bytes holds `Run` numbers in its lowest bits, the next
/// `Run` in the bits above those, and so on.
template <int Count, int Bits, int Run>
struct Fields : std::array<std::uint8_t, Count * Bits / 8> {
    [[nodiscard]] constexpr int get(unsigned i) const { return ((*this)[byte_of(i)] >> shift_of(i)) & mask; }
    constexpr void set(unsigned i, int number) { (*this)[byte_of(i)] |= (number & mask) << shift_of(i); }

    /// Adds these bits, from bit `place` on, to the codes of group g.
    constexpr void get_group(unsigned g, GroupCodes& codes, int place = 0) const {
        for (unsigned half = 0; half < group_values; half += 16) {
            // Written so that compilers see adjacent bytes, and vectorise.
            const std::uint8_t* bytes = this->data() + byte_of(g * group_values + half);
            const unsigned shift = shift_of(g * group_values + half);
            for (unsigned i = 0; i < 16; ++i) {
                codes[half + i] |= ((bytes[byte_of(i)] >> (shift + shift_of(i))) & mask) << place;
            }
        }
    }

    constexpr void set_group(unsigned g, const GroupCodes& codes, int place = 0) {
        for (unsigned i = 0; i < group_values; ++i) {
            set(g * group_values + i, codes[i] >> place);
        }
    }

private:
    static constexpr unsigned per_byte = 8 / Bits;
    static constexpr int mask = (1 << Bits) - 1;

    static constexpr unsigned byte_of(unsigned i) { return i / (Run * per_byte) * Run + i % Run; }
    static constexpr unsigned shift_of(unsigned i) { return i / Run % per_byte * Bits; }
};

/// `Count` digits in base three. A byte is a fraction of 256 whose first five digits count. Three runs of
/// bytes each hold their first digits, then their second ones, and so on; those of the last run have only
/// four.
template <int Count>
struct Trits : std::array<std::uint8_t, Count / 8 + Count / 16 + Count / 64> {
    constexpr void get_group(int g, GroupCodes& codes) const {
        for (int i = 0; i < group_values; ++i) {
            const Place place = place_of(g * group_values + i);
            codes[i] = static_cast<std::uint8_t>((*this)[place.byte] * place.power) * 3 >> 8;
        }
    }

    constexpr void set_group(int g, const GroupCodes& codes) {
        for (int i = 0; i < group_values; ++i) {
            const Place place = place_of(g * group_values + i);
            const int number = ((*this)[place.byte] * 243 >> 8) + codes[i] * (81 / place.power);
            (*this)[place.byte] = (number * 256 + 242) / 243;
        }
    }

private:
    struct Place {
        int byte;
        int power; // of three, which brings the digit to the front
    };

    static constexpr Place place_in_run(int first_byte, int bytes, int i) {
        constexpr std::uint64_t powers = 0x51'1B'09'03'01;
        return {first_byte + i % bytes, static_cast<int>((powers >> (i / bytes * 8)) & 0xFF)};
    }

    static constexpr Place place_of(int i) {
        constexpr int second = Count / 8;
        constexpr int third = second + Count / 16;
        if (i < 5 * second) {
            return place_in_run(0, second, i);
        }
        return i < 5 * third ? place_in_run(second, Count / 16, i - 5 * second)
                             : place_in_run(third, Count / 64, i - 5 * third);
    }
};

} // namespace fuselab::engine
