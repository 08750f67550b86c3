#pragma once

#include <cstddef>
#include <string_view>

namespace fuselab::bench {

/// Whether it lets SYCL see the GPU of this index. The selector only filters: "level_zero:2,0" leaves the two
/// in the driver's order. Throws for a term that is malformed or names part of a card.
bool oneapi_selects(std::string_view selector, std::size_t index);

} // namespace fuselab::bench
