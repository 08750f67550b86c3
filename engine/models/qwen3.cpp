// Qwen3, dense or with experts.
#include "engine/models/architecture.hpp"

namespace fuselab::engine::architectures {
namespace {

Layer qwen3_layer(Placement& place) {
    return {attention_block(place, {.pairing = Pairing::halves, .head_norms = true}),
            feed_forward_block(place)};
}

} // namespace

extern const Architecture qwen3 = {"qwen3", qwen3_layer};
extern const Architecture qwen3moe = {"qwen3moe", qwen3_layer};

} // namespace fuselab::engine::architectures
