#include "bench/core/limits.hpp"

#include "engine/base/error.hpp"

#include <fmt/core.h>

namespace fuselab::bench {

void require_at_most(std::size_t count, std::size_t limit, std::string_view whole, std::string_view things) {
    if (count > limit) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("{} has over {} {}, which is the limit", whole, limit, things));
    }
}

bool nests_too_deep(std::string_view json) {
    std::size_t depth = 0;
    bool in_string = false;
    for (std::size_t at = 0; at < json.size() && depth <= deepest_json; ++at) {
        const char letter = json[at];
        if (in_string) {
            at += letter == '\\' ? 1 : 0;
            in_string = letter != '"' && letter != '\n';
        } else if (letter == '[' || letter == '{') {
            ++depth;
        } else if (letter == ']' || letter == '}') {
            depth -= depth > 0 ? 1 : 0;
        } else {
            in_string = letter == '"';
        }
    }
    return depth > deepest_json;
}

} // namespace fuselab::bench
