#include "engine/models/blocks/placement.hpp"

#include "engine/base/numbers.hpp"
#include "engine/formats/quantize.hpp"
#include "engine/models/file/rope_table.hpp"

#include <fmt/format.h>

#include <numeric>

namespace fuselab::engine {

std::int64_t WholeLinear::input_granule() const {
    return std::lcm(layout_of(weights->type).block_values, folded_span);
}

Placement::Placement(const GgufFile& file, Hyperparameters sizes, Layout layout, std::size_t devices,
                     Residents& residents)
    : metadata_(file.metadata()),
      catalogue_(file),
      sizes_(std::move(sizes)),
      layout_(std::move(layout)),
      folding_(read_folding(file)),
      residents_(residents),
      shares_(shares_of(layout_.split, devices)) {
    const DataType type = parse_cache_type(name_of(layout_.cache_type));
    if (sizes_.head_width % layout_of(type).block_values != 0) {
        throw Error(ErrorKind::unsupported,
                    fmt::format("heads of {} values do not fill the blocks of a {} cache", sizes_.head_width,
                                name_of(type)),
                    "use f16");
    }
    for (const auto& [width, signs] : folding_.signs) {
        signs_.emplace(width, residents_.computed(fmt::format("hadamard_signs_{}", width), signs));
    }
}

void Placement::enter(std::optional<std::int64_t> layer) {
    layer_ = layer.value_or(0);
    prefix_ = layer ? fmt::format("blk.{}.", *layer) : "";
}

std::int64_t Placement::count(std::string_view key, std::optional<std::int64_t> usual) const {
    return read_count(metadata_, sizes_.key(key), usual);
}

std::vector<Portion> Placement::portions(std::int64_t units, std::int64_t granule) const {
    if (layout_.split.mode == SplitMode::tensor) {
        return apportion(units, granule, shares_);
    }
    int device = 0; // a layer that drafts goes with the trunk's last
    for (const Portion& layers : apportion(sizes_.layers, 1, shares_)) {
        device = layers.first <= layer_ ? layers.device : device;
    }
    return {{device, 0, units}};
}

WholeLinear Placement::whole(const std::string& stem, std::int64_t inputs, std::int64_t outputs,
                             std::int64_t matrices) {
    const std::string name = prefix_ + stem + ".weight";
    // A folded table that serves as the output matrix too is a folded matrix.
    const bool folded = folding_.matrices.contains(name) || folding_.tables.contains(name);
    const bool has_bias = matrices == 1 && has(stem + ".bias");
    return {&catalogue_.matrix(name, inputs, outputs, matrices),
            has_bias ? &catalogue_.floats(prefix_ + stem + ".bias", outputs) : nullptr,
            folded ? folding_.span : 1};
}

std::optional<Mixing> Placement::mixing_of(const WholeLinear& whole, const Ranges& inputs, int device) {
    if (whole.folded_span == 1) {
        return std::nullopt;
    }
    Mixing mixing{whole.folded_span};
    if (!signs_.empty()) {
        mixing.signs = residents_.weight(signs_.at(whole.weights->width), device, {.columns = inputs});
    }
    return mixing;
}

Linear Placement::some_outputs(const WholeLinear& whole, const Ranges& outputs, int device) {
    Linear part{.weights = residents_.weight(*whole.weights, device, {.rows = outputs}),
                .folded = mixing_of(whole, {}, device)};
    if (whole.bias != nullptr) {
        part.bias = residents_.weight(*whole.bias, device, {.columns = outputs});
    }
    return part;
}

Linear Placement::some_inputs(const WholeLinear& whole, const Ranges& inputs, int device) {
    Linear part{.weights = residents_.weight(*whole.weights, device, {.columns = inputs}),
                .folded = mixing_of(whole, inputs, device)};
    if (const std::int64_t width = residents_.graph()[part.weights].width;
        width % whole.input_granule() != 0) {
        throw malformed(
            fmt::format("tensor '{}' cannot be parted after {} inputs", whole.weights->name, width));
    }
    if (whole.bias != nullptr && inputs.front().first == 0) {
        part.bias = residents_.weight(*whole.bias, device);
    }
    return part;
}

Linear Placement::table(const std::string& stem, std::int64_t tokens, int device) {
    const WholeLinear rows = whole(stem, sizes_.width, tokens);
    if (rows.bias != nullptr) {
        throw malformed(fmt::format("the model needs an operation on tensor '{}', which the engine lacks",
                                    rows.bias->name));
    }
    return all_of(rows, device);
}

TensorId Placement::constants(const std::string& name, std::int64_t width, std::int64_t rows, int device,
                              const Slice& slice) {
    const GgufTensor& tensor = catalogue_.floats(prefix_ + name, width, rows);
    if (folding_.matrices.contains(tensor.name) || folding_.tables.contains(tensor.name)) {
        throw malformed(fmt::format(
            "tensor '{}' is no matrix, so no Hadamard transform can be folded into it", tensor.name));
    }
    return residents_.weight(tensor, device, slice);
}

Rotation Placement::rotation(Pairing pairing, int device) {
    if (!frequencies_) {
        std::vector<float> divisors;
        if (catalogue_.has("rope_freqs.weight")) {
            const GgufTensor& stored = catalogue_.floats("rope_freqs.weight", sizes_.rotated_width / 2);
            divisors = dequantized(stored.type, {stored.data, stored.bytes()});
        }
        RopeTable table = read_rope_table(metadata_, sizes_, divisors);
        rope_magnitude_ = table.magnitude;
        frequencies_ = residents_.computed("rope_frequencies", std::move(table.frequencies));
    }
    return {.frequencies = residents_.weight(*frequencies_, device),
            .head_width = sizes_.head_width,
            .pairing = pairing,
            .magnitude = rope_magnitude_};
}

KvCache Placement::cache(std::int64_t heads, int device) {
    const auto declare = [&](const char* name) {
        return states_.emplace_back(residents_.state(prefix_ + name, layout_.cache_type,
                                                     heads * sizes_.head_width, layout_.context, device));
    };
    return {declare("keys"), declare("values")};
}

void Placement::pass_over_draft_layers() {
    catalogue_.pass_over([&](std::string_view name) {
        const auto layer =
            name.starts_with("blk.") ? leading_number<std::int64_t>(name.substr(4)) : std::nullopt;
        return layer >= sizes_.layers && layer < sizes_.layers + sizes_.draft_layers;
    });
}

TensorId Placement::recurrent_state(const std::string& name, std::int64_t width, int device) {
    return states_.emplace_back(
        residents_.state(prefix_ + name, DataType::f32, width, layout_.slots(), device));
}

} // namespace fuselab::engine
