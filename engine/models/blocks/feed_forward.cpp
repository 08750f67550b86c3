// The feed-forward network, dense or of experts. A tensor split parts the hidden units of every expert.
#include "engine/models/blocks/blocks.hpp"

#include <map>
#include <numeric>

namespace fuselab::engine {
namespace {

/// A device's hidden units come in multiples of this, so that its rows stay aligned for wide loads.
constexpr std::int64_t hidden_granule = 64;

struct GatedNetwork {
    Linear gate;
    Linear up;
    Linear down;

    TensorId operator()(BlockWriter& graph, TensorId x, std::optional<TensorId> experts = {}) const {
        const TensorId gates = graph.linear(gate, x, experts);
        const TensorId values = graph.linear(up, x, experts);
        return graph.linear(down, graph.mul(graph.silu(gates), values), experts);
    }
};

/// The three matrices of the file, of which the first two may be one tensor.
class WholeNetwork {
public:
    WholeNetwork(Placement& place, const std::string& suffix, std::int64_t stack) : place_(place) {
        const std::int64_t width = place.sizes().width;
        if (place.has("ffn_gate_up" + suffix + ".weight")) {
            first_up_ = hidden_ = place.rows_of("ffn_gate_up" + suffix + ".weight") / 2;
            up_ = gate_ = place.whole("ffn_gate_up" + suffix, width, 2 * hidden_, stack);
        } else {
            hidden_ = place.rows_of("ffn_up" + suffix + ".weight");
            gate_ = place.whole("ffn_gate" + suffix, width, hidden_, stack);
            up_ = place.whole("ffn_up" + suffix, width, hidden_, stack);
        }
        down_ = place.whole("ffn_down" + suffix, hidden_, width, stack);
    }

    /// By device.
    [[nodiscard]] std::map<int, GatedNetwork> parts() const {
        std::map<int, GatedNetwork> parts;
        for (const Portion& units :
             place_.portions(hidden_, std::lcm(hidden_granule, down_.input_granule()))) {
            parts[units.device] = {
                place_.some_outputs(gate_, ranges_of(units, 1), units.device),
                place_.some_outputs(up_, {{first_up_ + units.first, units.count}}, units.device),
                place_.some_inputs(down_, ranges_of(units, 1), units.device)};
        }
        return parts;
    }

private:
    Placement& place_;
    std::int64_t hidden_ = 0;
    std::int64_t first_up_ = 0;
    WholeLinear gate_;
    WholeLinear up_;
    WholeLinear down_;
};

/// Under a tensor split a device may have units of either kind of expert alone.
struct ExpertsBody {
    struct Part {
        Linear router;
        GatedNetwork network;
    };

    std::int64_t chosen = 0;
    std::optional<Part> routed;
    std::optional<Part> shared;

    TensorId operator()(BlockWriter& graph, TensorId x) const {
        const auto shared_logit = shared ? std::optional(graph.linear(shared->router, x)) : std::nullopt;
        const auto shared_term = [&] {
            const TensorId values = shared->network(graph, x);
            return graph.mul(values, graph.sigmoid(*shared_logit));
        };
        if (!routed) {
            return shared_term();
        }
        const Routing routing = graph.route(graph.linear(routed->router, x), chosen);
        const TensorId outputs = routed->network(graph, x, routing.experts);
        const TensorId sum = graph.sum_rows(graph.mul(outputs, routing.weights), chosen);
        return shared ? graph.add(sum, shared_term()) : sum;
    }
};

std::map<int, ExpertsBody> read_experts(Placement& place, bool shared_expert) {
    const Hyperparameters& sizes = place.sizes();
    std::map<int, ExpertsBody> bodies;
    for (const auto& [device, network] : WholeNetwork(place, "_exps", sizes.experts).parts()) {
        const WholeLinear router = place.whole("ffn_gate_inp", sizes.width, sizes.experts);
        bodies[device] = {sizes.experts_used, ExpertsBody::Part{place.all_of(router, device), network}};
    }
    if (shared_expert) {
        for (const auto& [device, network] : WholeNetwork(place, "_shexp", 1).parts()) {
            bodies[device].shared = {place.all_of(place.whole("ffn_gate_inp_shexp", sizes.width, 1), device),
                                     network};
        }
    }
    return bodies;
}

} // namespace

Block feed_forward_block(Placement& place, const FeedForwardStyle& style) {
    Block block;
    const auto add_shards = [&](const auto& bodies) {
        for (const auto& [device, body] : bodies) {
            block.push_back({device, place.row(style.norm + ".weight", place.sizes().width, device), body});
        }
    };
    if (place.sizes().experts > 0) {
        add_shards(read_experts(place, style.shared_expert));
    } else {
        add_shards(WholeNetwork(place, "", 1).parts());
    }
    return block;
}

} // namespace fuselab::engine
