// Qwen3.5 and 3.6: a delta-net in most layers and gated attention in the rest. Their RoPE has three axes of
// position, which are equal for text.
#include "engine/models/architecture.hpp"

#include <fmt/format.h>

namespace fuselab::engine::architectures {
namespace {

bool is_recurrent(const Placement& place) {
    if (place.layer() >= place.sizes().layers) {
        return false;
    }
    const std::string key = place.sizes().key("attention.recurrent_layers");
    const auto listed = place.metadata().numbers(key);
    if (!listed) {
        return (place.layer() + 1) % place.count("full_attention_interval", 4) != 0;
    }
    if (std::ssize(*listed) < place.sizes().layers) {
        throw malformed(fmt::format("{} lists {} of {} layers", key, listed->size(), place.sizes().layers));
    }
    return (*listed)[place.layer()] != 0;
}

Layer qwen35_layer(Placement& place) {
    constexpr AttentionStyle attention{.pairing = Pairing::halves, .head_norms = true, .gated = true};
    return {is_recurrent(place) ? delta_net_block(place) : attention_block(place, attention),
            feed_forward_block(place, {.norm = "post_attention_norm", .shared_expert = true})};
}

} // namespace

extern const Architecture qwen35 = {"qwen35", qwen35_layer};
extern const Architecture qwen35moe = {"qwen35moe", qwen35_layer};

} // namespace fuselab::engine::architectures
