#include "bench/core/properties.hpp"

#include "engine/base/overloaded.hpp"

#include <fmt/core.h>

namespace fuselab::bench {

std::string to_text(const Value& value) {
    return std::visit(Overloaded{[](bool on) { return std::string(on ? "on" : "off"); },
                                 [](const auto& other) { return fmt::format("{}", other); }},
                      value);
}

} // namespace fuselab::bench
