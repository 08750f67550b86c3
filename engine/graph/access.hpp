// Which tensors an operation reads and writes, and which of its outputs may lie over which of its inputs.
#pragma once

#include "engine/graph/graph.hpp"

#include <optional>
#include <vector>

namespace fuselab::engine {

/// `output` may have exactly the memory of `input`, provided that the operation reads it in no other role.
struct InPlace {
    TensorId output{};
    TensorId input{};

    bool operator==(const InPlace&) const = default;
};

struct Access {
    std::vector<TensorId> reads; // once for each role
    std::vector<TensorId> writes;
    std::vector<InPlace> in_place;
};

Access access_of(const Op& op);

/// The output that ops.hpp marks "convertible"; null if the operation has none.
TensorId* convertible_output(Op& op);

/// That output, if it is not f32.
std::optional<TensorId> converted_output(const Graph& graph, Op op);

} // namespace fuselab::engine
