#include "engine/models/blocks/layout.hpp"

#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"
#include "engine/graph/ops.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fuselab::engine {

std::int64_t Layout::verified_tokens() const {
    return std::min(draft_depth + 1, most_vector_tokens);
}

DataType parse_cache_type(std::string_view name) {
    for (const DataType type : {DataType::f16, DataType::q8_0, DataType::q4_0}) {
        if (upper_case(name) == upper_case(name_of(type))) {
            return type;
        }
    }
    throw Error(ErrorKind::unsupported, fmt::format("the engine has no {} cache", name),
                "use f16, q8_0 or q4_0");
}

} // namespace fuselab::engine
