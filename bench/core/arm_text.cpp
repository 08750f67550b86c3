#include "bench/core/arm_text.hpp"

#include "engine/base/error.hpp"

#include <fmt/core.h>

namespace fuselab::bench {

std::string ArmText::text() const {
    return std::string(name_of(kind)) + (detail.empty() ? "" : ":" + detail);
}

ArmText read_arm(std::string_view text) {
    const std::size_t colon = text.find(':');
    const auto kind = named<ArmKind>(text.substr(0, colon), "kind of arm");
    ArmText arm{kind, *detail_of(text, kind)};
    const bool is_blank = arm.detail.find_first_not_of(" \t\n") == std::string::npos;
    if (is_blank && (colon != std::string_view::npos || !arm.definition().stands_alone)) {
        throw Error(ErrorKind::bad_input, fmt::format("the arm '{}' needs something after a colon", text),
                    "see fuselab run --help");
    }
    return arm;
}

std::optional<std::string> detail_of(std::string_view text, ArmKind kind) {
    const std::size_t colon = text.find(':');
    if (text.substr(0, colon) != name_of(kind)) {
        return std::nullopt;
    }
    return colon == std::string_view::npos ? "" : std::string(text.substr(colon + 1));
}

bool needs_build(std::string_view text) {
    return read_arm(text).definition().is_built;
}

} // namespace fuselab::bench
