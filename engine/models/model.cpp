#include "engine/models/model.hpp"

#include "engine/models/architecture.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fuselab::engine {
namespace {

Stack read_layers(Placement& place, const Architecture& architecture, Range layers) {
    Stack stack{.first_layer = layers.first};
    for (std::int64_t layer = layers.first; layer < layers.first + layers.count; ++layer) {
        place.enter(layer);
        stack.layers.push_back(architecture.read_layer(place));
    }
    stack.states = place.take_states();
    return stack;
}

int output_device_of(const Stack& stack) {
    return stack.layers.back().feed_forward.front().device;
}

void read_trunk(Placement& place, const Architecture& architecture, Model& model) {
    Stack& trunk = model.trunk = read_layers(place, architecture, {.count = model.sizes.layers});
    place.enter(std::nullopt);
    model.vocabulary = place.rows_of("token_embd.weight");
    trunk.embedding = place.table("token_embd", model.vocabulary, trunk.layers.front().mixer.front().device);
    const int device = output_device_of(trunk);
    trunk.output_norm = place.row("output_norm.weight", model.sizes.width, device);
    trunk.output = place.all_of(place.whole(place.has("output.weight") ? "output" : "token_embd",
                                            model.sizes.width, model.vocabulary),
                                device);
}

/// It has the trunk's embedding and output wherever the file gives it none of its own.
Mtp read_mtp(Placement& place, const Architecture& architecture, const Model& model) {
    if (model.sizes.draft_layers != 1) {
        throw Error(ErrorKind::unsupported,
                    fmt::format("the engine drafts with one MTP block, and the model has {}",
                                model.sizes.draft_layers));
    }
    const std::int64_t width = model.sizes.width;
    const int device = output_device_of(model.trunk);
    Stack stack = read_layers(place, architecture, {model.sizes.layers, 1});
    stack.embedding = place.has("nextn.embed_tokens.weight")
                          ? place.table("nextn.embed_tokens", model.vocabulary, device)
                          : model.trunk.embedding;
    stack.output_norm = place.has("nextn.shared_head_norm.weight")
                            ? place.row("nextn.shared_head_norm.weight", width, device)
                            : model.trunk.output_norm;
    stack.output = place.has("nextn.shared_head_head.weight")
                       ? place.all_of(place.whole("nextn.shared_head_head", width, model.vocabulary), device)
                       : model.trunk.output;
    const WholeLinear join = place.whole("nextn.eh_proj", 2 * width, width);
    return {.embedding_norm = place.row("nextn.enorm.weight", width, device),
            .hidden_norm = place.row("nextn.hnorm.weight", width, device),
            .from_embedding = place.some_inputs(join, {{0, width}}, device),
            .from_hidden = place.some_inputs(join, {{width, width}}, device),
            .stack = std::move(stack)};
}

} // namespace

bool Model::is_recurrent() const {
    return std::ranges::any_of(trunk.states,
                               [&](TensorId id) { return residents.graph()[id].type == DataType::f32; });
}

Model lay_out_model(const GgufFile& file, const Layout& layout, std::size_t devices) {
    const Architecture& architecture = architecture_of(file.metadata());
    Model model{.sizes = read_hyperparameters(file.metadata(), std::string(architecture.name))};
    Placement place(file, model.sizes, layout, devices, model.residents);
    read_trunk(place, architecture, model);
    if (layout.draft_depth > 0) {
        model.mtp = read_mtp(place, architecture, model);
    } else {
        place.pass_over_draft_layers();
    }
    place.require_all_used();
    return model;
}

} // namespace fuselab::engine
