// What one imported file may hold. Each limit is far above real use, and together they keep the memory and
// the time of reading in proportion to the file's size.
#pragma once

#include <cstddef>
#include <string_view>

namespace fuselab::bench {

struct ImportLimits {
    static constexpr std::size_t lines = 4'000'000;
    static constexpr std::size_t line_bytes = 16U << 20U;
    static constexpr std::size_t rows = 250'000;
    static constexpr std::size_t columns = 1000;
    static constexpr std::size_t values = 5'000'000;      // in all rows together
    static constexpr std::size_t column_name_bytes = 256; // each row has a copy
    static constexpr std::size_t json_record_bytes = 4U << 20U;
    static constexpr std::size_t launches = 10'000'000'000'000; // in one row, so that all rows' sum fits
};

/// Of arrays and objects, in any JSON that another program wrote.
inline constexpr std::size_t deepest_json = 100;

/// Throws "<whole> has over <limit> <things>, which is the limit".
void require_at_most(std::size_t count, std::size_t limit, std::string_view whole, std::string_view things);

/// Whether the text opens more than `deepest_json` brackets at once, outside strings. It need not be JSON.
bool nests_too_deep(std::string_view json);

} // namespace fuselab::bench
