// The gated delta-net. A tensor split parts it between key heads, each with the value heads that it serves.
#include "engine/models/blocks/blocks.hpp"

#include <fmt/format.h>

#include <numeric>

namespace fuselab::engine {
namespace {

struct DeltaNetBody {
    Linear heads; // queries, keys and values
    Linear gate;
    Linear decay;
    Linear strength;
    TensorId taps{};
    DeltaNet::Gates gates;
    TensorId norm{};
    TensorId history{};
    DeltaNet rule; // with its state, and no other tensor

    TensorId operator()(BlockWriter& graph, TensorId x) const {
        const TensorId projected = graph.linear(heads, x);
        const TensorId gate_logits = graph.linear(gate, x);
        const TensorId decay_logits = graph.linear(decay, x);
        const TensorId strength_logits = graph.linear(strength, x);
        DeltaNet op = rule;
        op.input = graph.silu(graph.convolve(projected, {taps, graph.recurrence(history)}));
        op.decay =
            graph.mul(graph.apply(graph.add(decay_logits, gates.bias), {Function::softplus}), gates.rate);
        op.strength = graph.sigmoid(strength_logits);
        op.memory = graph.recurrence(rule.memory.state);
        const TensorId recalled = graph.norm(graph.delta_net(op), norm);
        return graph.mul(recalled, graph.silu(gate_logits));
    }
};

struct DeltaNetSizes {
    explicit DeltaNetSizes(const Placement& place)
        : head(place.count("ssm.state_size")),
          key_heads(place.count("ssm.group_count")),
          value_heads(place.count("ssm.time_step_rank")),
          taps(place.count("ssm.conv_kernel")) {
        if (place.count("ssm.inner_size") != value_heads * head) {
            throw malformed(
                "the model needs a delta-net whose keys and values differ in width, which the engine lacks");
        }
        if (value_heads % key_heads != 0) {
            throw malformed(fmt::format("{} value heads cannot share {} key heads", value_heads, key_heads));
        }
        if (taps < 2) {
            throw malformed(fmt::format("{} cannot be {}", place.sizes().key("ssm.conv_kernel"), taps));
        }
    }

    [[nodiscard]] std::int64_t channels() const { return (2 * key_heads + value_heads) * head; }

    /// The file's value heads are tiled. This gives those of some key heads, each `unit` wide and counted
    /// from `first`, in the order that `sharing` asks for.
    [[nodiscard]] Ranges value_heads_of(const Portion& keys, Sharing sharing, std::int64_t unit,
                                        std::int64_t first = 0) const {
        const std::int64_t group = value_heads / key_heads;
        Ranges ranges;
        for (std::int64_t i = 0; i < keys.count * group; ++i) {
            const std::int64_t key = sharing == Sharing::tiled ? i % keys.count : i / group;
            const std::int64_t tile = sharing == Sharing::tiled ? i / keys.count : i % group;
            ranges.push_back({first + (tile * key_heads + keys.first + key) * unit, unit});
        }
        return ranges;
    }

    [[nodiscard]] Ranges channels_of(const Portion& keys, Sharing sharing) const {
        Ranges ranges = value_heads_of(keys, sharing, head, 2 * key_heads * head);
        ranges.insert(ranges.begin(), {{keys.first * head, keys.count * head},
                                       {(key_heads + keys.first) * head, keys.count * head}});
        return ranges;
    }

    std::int64_t head;
    std::int64_t key_heads;
    std::int64_t value_heads;
    std::int64_t taps;
};

} // namespace

Block delta_net_block(Placement& place) {
    const std::int64_t width = place.sizes().width;
    const DeltaNetSizes sizes(place);
    const std::int64_t head = sizes.head;
    const std::int64_t group = sizes.value_heads / sizes.key_heads;
    const WholeLinear gate = place.whole("attn_gate", width, sizes.value_heads * head);
    const WholeLinear heads = place.whole("attn_qkv", width, sizes.channels());
    const WholeLinear decay = place.whole("ssm_alpha", width, sizes.value_heads);
    const WholeLinear strength = place.whole("ssm_beta", width, sizes.value_heads);
    const WholeLinear output = place.whole("ssm_out", sizes.value_heads * head, width);

    // The output's inputs are quantized together and cannot be reordered, so all else is put in their order.
    const bool grouped = output.folded_span > 1 && place.folding().grouped_value_heads;
    const Sharing sharing = grouped ? Sharing::grouped : Sharing::tiled;
    const std::int64_t run = grouped ? group * head : head; // of the output's inputs, for one key head
    std::int64_t granule = std::lcm(run, output.input_granule()) / run;
    granule = sizes.key_heads % granule == 0 ? granule : sizes.key_heads;

    Block block;
    for (const Portion& keys : place.portions(sizes.key_heads, granule)) {
        const int device = keys.device;
        const Ranges channels = sizes.channels_of(keys, sharing);
        const Ranges values = sizes.value_heads_of(keys, sharing, head);
        const Ranges scalars = sizes.value_heads_of(keys, sharing, 1);
        const auto for_each_head = [&](const char* name) {
            return place.constants(name, sizes.value_heads, 1, device, {.columns = scalars});
        };
        const DeltaNetBody body{
            .heads = place.some_outputs(heads, channels, device),
            .gate = place.some_outputs(gate, values, device),
            .decay = place.some_outputs(decay, scalars, device),
            .strength = place.some_outputs(strength, scalars, device),
            .taps = place.constants("ssm_conv1d.weight", sizes.taps, sizes.channels(), device,
                                    {.rows = channels}),
            .gates = {for_each_head("ssm_dt.bias"), for_each_head("ssm_a")},
            .norm = place.row("ssm_norm.weight", head, device),
            .history =
                place.recurrent_state("history", (sizes.taps - 1) * keys.count * (2 + group) * head, device),
            .rule = {.head_width = head,
                     .key_heads = keys.count,
                     .sharing = sharing,
                     .epsilon = place.sizes().epsilon,
                     .memory = {place.recurrent_state("memory", keys.count * group * head * head, device)}}};
        block.push_back({device, place.row("attn_norm.weight", width, device), body,
                         place.some_inputs(output, grouped ? ranges_of(keys, run) : values, device)});
    }
    return block;
}

} // namespace fuselab::engine
