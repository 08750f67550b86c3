// Reads one key of a request, with a bad_input Error that names it when its value will not do.
#pragma once

#include "engine/base/error.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cstdint>
#include <limits>

namespace fuselab::bench {

/// A key that is null counts as absent.
template <class Value>
Value value_of(const nlohmann::json& request, const char* key, const Value& usual) {
    const auto found = request.find(key);
    try {
        return found == request.end() || found->is_null() ? usual : found->get<Value>();
    } catch (const nlohmann::json::type_error&) {
        throw Error(ErrorKind::bad_input, fmt::format("{} cannot be a {}", key, found->type_name()));
    }
}

inline int count_of(const nlohmann::json& request, const char* key, std::int64_t usual,
                    std::int64_t least = 0) {
    const std::int64_t count = value_of(request, key, usual);
    if (count < least || count > std::numeric_limits<int>::max()) {
        throw Error(ErrorKind::bad_input, fmt::format("{} cannot be {}", key, count));
    }
    return static_cast<int>(count);
}

/// `--set` turns what looks like a number into one.
inline std::string text_of(const nlohmann::json& request, const char* key, const std::string& usual = {}) {
    const auto value = value_of(request, key, nlohmann::json(usual));
    return value.is_number() ? value.dump() : value_of(request, key, usual);
}

} // namespace fuselab::bench
