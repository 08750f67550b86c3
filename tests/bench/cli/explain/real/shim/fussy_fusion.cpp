// Preloaded into llama.cpp, it blocks the CPU's RMS_NORM + MUL in the way that $OBSTACLE names: by a rule of
// the kind that forks have, by a change to the graph, or by both.
#include <dlfcn.h>
#include <ggml.h>

#include <cstdlib>
#include <string_view>

namespace {

bool plants(std::string_view obstacle) {
    const char* chosen = std::getenv("OBSTACLE");
    return chosen != nullptr && obstacle == chosen;
}

template <class Function>
Function* original(const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

bool is_refused(const ggml_tensor& input, const ggml_tensor& output) {
    const auto* in = static_cast<const char*>(input.data);
    const auto* out = static_cast<const char*>(output.data);
    const bool overlap = in < out + ggml_nbytes(&output) && out < in + ggml_nbytes(&input);
    return plants("device") || (plants("exact_alias") && in == out) ||
           (plants("partial_overlap") && overlap && in != out) ||
           (plants("columns") && ggml_nrows(&output) > 1);
}

} // namespace

extern "C" {

/// The CPU back end has found the two nodes fit to fuse. On one thread they can as well run in turn.
void ggml_compute_forward_rms_norm_mul_fused(const void* thread, ggml_tensor* norm, ggml_tensor* product) {
    if (is_refused(*norm->src[0], *product)) {
        original<void(const void*, ggml_tensor*)>("ggml_compute_forward_rms_norm")(thread, norm);
        original<void(const void*, ggml_tensor*)>("ggml_compute_forward_mul")(thread, product);
    } else {
        original<void(const void*, ggml_tensor*, ggml_tensor*)>(__func__)(thread, norm, product);
    }
}

/// It changes the graph only at the norm before each feed-forward block.
ggml_tensor* ggml_mul(ggml_context* ctx, ggml_tensor* a, ggml_tensor* b) {
    ggml_tensor* product = original<decltype(ggml_mul)>(__func__)(ctx, a, b);
    if (a->op != GGML_OP_RMS_NORM || !std::string_view(b->name).ends_with("ffn_norm.weight")) {
        return product;
    }
    if (plants("second_reader")) {
        return ggml_add(ctx, product, ggml_scale(ctx, a, 0));
    }
    if (plants("partial_overlap")) {
        ggml_tensor* input = a->src[0];
        ggml_tensor* doubled = ggml_concat(ctx, input, input, 1);
        a->src[0] = ggml_view_2d(ctx, doubled, input->ne[0], input->ne[1], input->nb[1], 0);
        product->view_src = doubled;
        product->view_offs = 64;
    }
    return product;
}
}
