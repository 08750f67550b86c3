#include "bench/measure/devices/oneapi_selector.hpp"

#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

/// A term is BACKEND:DEVICE[,DEVICE...].
bool term_matches(std::string_view term, std::size_t index) {
    const std::vector<std::string_view> parts = split(term, ":");
    const bool is_ours = parts.front() == "level_zero" || parts.front() == "*";
    if (parts.size() != 2 || (is_ours && contains(parts[1], "."))) {
        throw Error(ErrorKind::unsupported,
                    fmt::format("'{}' in ONEAPI_DEVICE_SELECTOR does not name whole cards", term));
    }
    return is_ours && std::ranges::any_of(split(parts[1], ","), [&](std::string_view device) {
               return device == "*" || device == "gpu" || device == std::to_string(index);
           });
}

} // namespace

bool oneapi_selects(std::string_view selector, std::size_t index) {
    const std::string text = lower_case(selector);
    bool has_accepting_term = false;
    bool accepted = false;
    bool discarded = false;
    for (const std::string_view term : split(text, ";")) {
        if (term.starts_with('!')) {
            discarded |= term_matches(term.substr(1), index);
        } else if (!term.empty()) {
            has_accepting_term = true;
            accepted |= term_matches(term, index);
        }
    }
    return (accepted || !has_accepting_term) && !discarded;
}

} // namespace fuselab::bench
