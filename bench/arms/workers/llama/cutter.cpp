#include "bench/arms/workers/llama/cutter.hpp"

#include <charconv>
#include <string_view>

namespace fuselab::bench::llama {
namespace {

/// The N of a tensor named STEM-N.
std::optional<int> layer_in(std::string_view name, std::string_view stem) {
    int layer = -1;
    if (name.starts_with(stem) && name.substr(stem.size()).starts_with('-')) {
        const char* end = name.data() + name.size();
        if (std::from_chars(name.data() + stem.size() + 1, end, layer).ptr == end && layer >= 0) {
            return layer;
        }
    }
    return std::nullopt;
}

/// Every architecture names a layer's output alike, and the sum in the middle of a layer in one of few ways.
std::optional<int> block_named(std::string_view name) {
    if (const std::optional<int> layer = layer_in(name, "l_out")) {
        return 2 * *layer + 1;
    }
    for (const char* stem : {"ffn_inp", "attn_residual", "sa_out"}) {
        if (const std::optional<int> layer = layer_in(name, stem)) {
            return 2 * *layer;
        }
    }
    return std::nullopt;
}

/// The block whose result this node adds to the stream. A sum of another name is known by what it reads: a
/// layer's output, or for the last layer's own, which may be renamed for a later use, the sum before it.
std::optional<int> block_ended_by(const ggml_tensor& node) {
    const std::string_view name = node.name;
    if (block_named(name) || node.op != GGML_OP_ADD) {
        return block_named(name);
    }
    for (const ggml_tensor* term : {node.src[0], node.src[1]}) {
        const std::optional<int> before = block_named(term->name);
        if (before && (is_feed_forward(*before) || name.find('-') == std::string_view::npos)) {
            return *before + 1;
        }
    }
    return std::nullopt;
}

} // namespace

llama_context_params Cutter::watching(llama_context_params parameters) {
    parameters.cb_eval_user_data = this;
    parameters.cb_eval = [](ggml_tensor* node, bool only_asking, void* self) {
        auto& cutter = *static_cast<Cutter*>(self);
        const std::optional<int> block = cutter.cut_at(*node);
        if (block && !only_asking) {
            cutter.exchange(*node, *block);
        }
        return block || !only_asking; // "stop after this node" when asked, and else "go on"
    };
    return parameters;
}

void Cutter::cut_into(CutRecord& record, Cut cut, int sequences) {
    sequences_ = sequences;
    record_ = &record;
    cut_ = cut;
}

std::optional<int> Cutter::cut_at(const ggml_tensor& node) const {
    const bool is_stream = record_ != nullptr && node.type == GGML_TYPE_F32 && node.ne[0] == width_ &&
                           ggml_is_contiguous(&node) && ggml_nrows(&node) > 0 &&
                           ggml_nrows(&node) <= record_->evaluated_tokens();
    const std::optional<int> block = is_stream ? block_ended_by(node) : std::nullopt;
    return block && cuts_after(cut_, *block) ? block : std::nullopt;
}

void Cutter::exchange(ggml_tensor& stream, int block) {
    const auto count = static_cast<std::size_t>(ggml_nelements(&stream));
    if (record_->is_recording()) {
        values_.resize(count);
        ggml_backend_tensor_get(&stream, values_.data(), 0, count * sizeof(float));
        record_->add_stream(block, std::span(values_).last(ggml_nrows(&stream) / sequences_ * width_),
                            width_);
    }
    ggml_backend_tensor_set(&stream, record_->replacement(width_).last(count).data(), 0,
                            count * sizeof(float));
}

} // namespace fuselab::bench::llama
