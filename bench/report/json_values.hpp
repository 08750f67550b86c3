// In JSON what is not known is null.
#pragma once

#include "bench/report/document.hpp"

#include <nlohmann/json.hpp>

#include <optional>
#include <string>

namespace fuselab::bench {

/// It keeps its keys in the order written, for those who read it.
using Json = nlohmann::ordered_json;

/// What a command has found, for people and for programs.
struct Answer {
    Document document;
    Json json;
};

template <class T>
Json or_null(const std::optional<T>& maybe) {
    return maybe ? Json(*maybe) : Json();
}

inline Json or_null(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

} // namespace fuselab::bench
