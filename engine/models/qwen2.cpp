// Qwen2 and Qwen2.5.
#include "engine/models/architecture.hpp"

namespace fuselab::engine::architectures {
namespace {

Layer qwen2_layer(Placement& place) {
    return {attention_block(place, {.pairing = Pairing::halves}), feed_forward_block(place)};
}

} // namespace

extern const Architecture qwen2 = {"qwen2", qwen2_layer};

} // namespace fuselab::engine::architectures
