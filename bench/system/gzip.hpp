// Bytes to gzip and back.
#pragma once

#include <string>
#include <string_view>

namespace fuselab::bench {

inline bool is_gzip(std::string_view bytes) {
    return bytes.starts_with("\x1F\x8B");
}

/// Data that is damaged, cut off or unpacks to more than the limit is bad input.
std::string from_gzip(std::string_view packed, std::size_t limit_bytes);

std::string to_gzip(std::string_view bytes);

} // namespace fuselab::bench
