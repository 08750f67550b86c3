// An architecture is a name and a way to compose a layer of blocks. Each is defined in a file of its own.
#pragma once

#include "engine/models/blocks/blocks.hpp"

#include <string_view>

namespace fuselab::engine {

struct Architecture {
    std::string_view name; // as in general.architecture
    Layer (*read_layer)(Placement& place) = nullptr;
};

/// Throws a bad_input Error that lists those that the engine runs.
const Architecture& architecture_of(const Metadata& metadata);

} // namespace fuselab::engine
