// The blocks from which an architecture composes its layers. Each reads the layer that the placement is in.
#pragma once

#include "engine/models/blocks/placement.hpp"

#include <string>

namespace fuselab::engine {

struct AttentionStyle {
    Pairing pairing = Pairing::adjacent;
    bool head_norms = false; // each head of Q and K is normalised before it is rotated
    bool gated = false;      // `attn_q` gives each head's query and then its gate
};

/// Rotary, with grouped queries, and with biases where the file has them.
Block attention_block(Placement& place, const AttentionStyle& style);

/// A short convolution, then the gated delta rule.
Block delta_net_block(Placement& place);

struct FeedForwardStyle {
    std::string norm = "ffn_norm";
    bool shared_expert = false; // beside the routed ones, with a gate of its own
};

/// Gated with silu, and of experts if the model has any.
Block feed_forward_block(Placement& place, const FeedForwardStyle& style = {});

} // namespace fuselab::engine
