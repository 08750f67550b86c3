#include "engine/models/model.hpp"

#include "engine/base/strings.hpp"
#include "engine/formats/quantize.hpp"
#include "engine/models/rope_table.hpp"
#include "engine/models/tensor_catalogue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace fuselab::engine {
namespace {

/// A device's hidden units come in multiples of this, so that its rows stay aligned for wide loads.
constexpr std::int64_t hidden_granule = 64;

/// A matrix of the file, with its bias if it has one.
struct WholeLinear {
    const GgufTensor* weights = nullptr;
    const GgufTensor* bias = nullptr;

    [[nodiscard]] std::int64_t block_values() const { return layout_of(weights->type).block_values; }
};

Range scaled(const Portion& portion, std::int64_t unit) {
    return {portion.first * unit, portion.count * unit};
}

class ModelReader {
public:
    ModelReader(const GgufFile& file, const Layout& layout)
        : catalogue_(file), layout_(layout), sizes_(read_hyperparameters(file.metadata())) {
        check_cache();
        model_.sizes = sizes_;
    }

    Model read(const Metadata& metadata, const std::vector<double>& shares) {
        // The first layer's matrices vouch for the head's width before a table of that size is made.
        whole_linear("blk.0.attn_k", sizes_.width, sizes_.kv_heads * sizes_.head_width);
        read_rotation(metadata);
        if (layout_.split.mode == SplitMode::tensor) {
            read_layers({.count = sizes_.layers}, shares);
        } else {
            for (const Portion& layers : apportion(sizes_.layers, 1, shares)) {
                std::vector<double> sole(shares.size());
                sole[layers.device] = 1;
                read_layers({layers.first, layers.count}, sole);
            }
        }
        read_ends();
        catalogue_.require_all_used();
        return std::move(model_);
    }

private:
    void check_cache() const {
        const DataType type = parse_cache_type(name_of(layout_.cache_type));
        if (sizes_.head_width % layout_of(type).block_values != 0) {
            throw Error(ErrorKind::unsupported,
                        fmt::format("heads of {} values do not fill the blocks of a {} cache",
                                    sizes_.head_width, name_of(type)),
                        "use f16");
        }
    }

    void read_rotation(const Metadata& metadata) {
        std::vector<float> divisors;
        if (catalogue_.has("rope_freqs.weight")) {
            const GgufTensor& stored = catalogue_.row("rope_freqs.weight", sizes_.rotated_width / 2);
            divisors = dequantized(stored.type, {stored.data, stored.bytes()});
        }
        RopeTable table = read_rope_table(metadata, sizes_, divisors);
        model_.rope_magnitude = table.magnitude;
        frequencies_ = model_.residents.computed("rope_frequencies", std::move(table.frequencies));
    }

    void read_layers(Range layers, const std::vector<double>& shares) {
        for (std::int64_t layer = layers.first; layer < layers.first + layers.count; ++layer) {
            const std::string prefix = fmt::format("blk.{}.", layer);
            model_.layers.push_back({read_attention(prefix, shares), read_feed_forward(prefix, shares)});
        }
    }

    std::vector<AttentionShard> read_attention(const std::string& prefix, const std::vector<double>& shares) {
        const std::int64_t head = sizes_.head_width;
        const std::int64_t group = sizes_.heads / sizes_.kv_heads * head; // the queries of one KV head
        const WholeLinear query = whole_linear(prefix + "attn_q", sizes_.width, sizes_.heads * head);
        const WholeLinear key = whole_linear(prefix + "attn_k", sizes_.width, sizes_.kv_heads * head);
        const WholeLinear value = whole_linear(prefix + "attn_v", sizes_.width, sizes_.kv_heads * head);
        const WholeLinear output = whole_linear(prefix + "attn_output", sizes_.heads * head, sizes_.width);

        std::vector<AttentionShard> shards;
        const std::int64_t granule = std::lcm(group, output.block_values()) / group;
        for (const Portion& heads : apportion(sizes_.kv_heads, granule, shares)) {
            const int device = heads.device;
            const auto cache = [&](const char* name) {
                return model_.residents.cache(prefix + name, layout_.cache_type, heads.count * head,
                                              layout_.context, device);
            };
            AttentionShard shard{.device = device,
                                 .norm = row(prefix + "attn_norm.weight", sizes_.width, device),
                                 .query = some_outputs(query, scaled(heads, group), device),
                                 .key = some_outputs(key, scaled(heads, head), device),
                                 .value = some_outputs(value, scaled(heads, head), device),
                                 .output = some_inputs(output, scaled(heads, group), device),
                                 .frequencies = model_.residents.weight(frequencies_, device),
                                 .cache = {cache("keys"), cache("values")}};
            if (sizes_.architecture.head_norms) {
                shard.query_norm = row(prefix + "attn_q_norm.weight", head, device);
                shard.key_norm = row(prefix + "attn_k_norm.weight", head, device);
            }
            shards.push_back(shard);
        }
        return shards;
    }

    std::vector<FeedForwardShard> read_feed_forward(const std::string& prefix,
                                                    const std::vector<double>& shares) {
        const std::string suffix = sizes_.experts > 0 ? "_exps" : "";
        const std::int64_t stack = std::max<std::int64_t>(sizes_.experts, 1);
        const std::int64_t hidden = catalogue_.rows_of(prefix + "ffn_up" + suffix + ".weight");
        const WholeLinear gate = whole_linear(prefix + "ffn_gate" + suffix, sizes_.width, hidden, stack);
        const WholeLinear up = whole_linear(prefix + "ffn_up" + suffix, sizes_.width, hidden, stack);
        const WholeLinear down = whole_linear(prefix + "ffn_down" + suffix, hidden, sizes_.width, stack);

        std::vector<FeedForwardShard> shards;
        for (const Portion& units :
             apportion(hidden, std::max(hidden_granule, down.block_values()), shares)) {
            const int device = units.device;
            FeedForwardShard shard{.device = device,
                                   .norm = row(prefix + "ffn_norm.weight", sizes_.width, device),
                                   .gate = some_outputs(gate, scaled(units, 1), device),
                                   .up = some_outputs(up, scaled(units, 1), device),
                                   .down = some_inputs(down, scaled(units, 1), device)};
            if (sizes_.experts > 0) {
                shard.router = model_.residents.weight(
                    catalogue_.matrix(prefix + "ffn_gate_inp.weight", sizes_.width, sizes_.experts), device);
            }
            shards.push_back(shard);
        }
        return shards;
    }

    /// The embedding is beside the first layer, and the output, in one piece, beside the last.
    void read_ends() {
        model_.vocabulary = catalogue_.rows_of("token_embd.weight");
        const GgufTensor& table = catalogue_.matrix("token_embd.weight", sizes_.width, model_.vocabulary);
        model_.embedding = model_.residents.weight(table, model_.layers.front().attention.front().device);

        const int device = model_.layers.back().feed_forward.front().device;
        model_.output_norm = row("output_norm.weight", sizes_.width, device);
        model_.output = catalogue_.has("output.weight")
                            ? some_outputs(whole_linear("output", sizes_.width, model_.vocabulary),
                                           {.count = model_.vocabulary}, device)
                            : Linear{model_.residents.weight(table, device)};
    }

    TensorId row(const std::string& name, std::int64_t width, int device) {
        return model_.residents.weight(catalogue_.row(name, width), device);
    }

    WholeLinear whole_linear(const std::string& stem, std::int64_t inputs, std::int64_t outputs,
                             std::int64_t matrices = 1) {
        const bool has_bias = matrices == 1 && catalogue_.has(stem + ".bias");
        return {&catalogue_.matrix(stem + ".weight", inputs, outputs, matrices),
                has_bias ? &catalogue_.row(stem + ".bias", outputs) : nullptr};
    }

    Linear some_outputs(const WholeLinear& whole, Range outputs, int device) {
        Linear part{model_.residents.weight(*whole.weights, device, {.rows = outputs})};
        if (whole.bias != nullptr) {
            part.bias = model_.residents.weight(*whole.bias, device, {.columns = outputs});
        }
        return part;
    }

    /// The devices' results are summed, so only the first adds the bias.
    Linear some_inputs(const WholeLinear& whole, Range inputs, int device) {
        Linear part{model_.residents.weight(*whole.weights, device, {.columns = inputs})};
        if (whole.bias != nullptr && inputs.first == 0) {
            part.bias = model_.residents.weight(*whole.bias, device);
        }
        return part;
    }

    TensorCatalogue catalogue_;
    const Layout& layout_;
    Hyperparameters sizes_;
    GgufTensor frequencies_;
    Model model_;
};

} // namespace

DataType parse_cache_type(std::string_view name) {
    for (const DataType type : {DataType::f16, DataType::q8_0, DataType::q4_0}) {
        if (upper_case(name) == upper_case(name_of(type))) {
            return type;
        }
    }
    throw Error(ErrorKind::unsupported, fmt::format("the engine has no {} cache", name),
                "use f16, q8_0 or q4_0");
}

Model lay_out_model(const GgufFile& file, const Layout& layout, std::size_t devices) {
    return ModelReader(file, layout).read(file.metadata(), shares_of(layout.split, devices));
}

} // namespace fuselab::engine
