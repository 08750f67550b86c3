// Llama, and Mixtral, which is Llama with experts.
#include "engine/models/architecture.hpp"

namespace fuselab::engine::architectures {
namespace {

Layer llama_layer(Placement& place) {
    return {attention_block(place, {.pairing = Pairing::adjacent}), feed_forward_block(place)};
}

} // namespace

extern const Architecture llama = {"llama", llama_layer};

} // namespace fuselab::engine::architectures
