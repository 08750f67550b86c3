// Preloaded into an unmodified llama.cpp, this plants the fault that $FAULT names. Each shows under one
// setting.
//
//   adapter    an adapter's product is scaled wrongly
//   experts    the experts' products are wrong once some weights are kept elsewhere
//   sequences  among exactly three sequences, the last reads the tokens of the first
//   no_host    the logits are wrong under llama-bench's --no-host, which stands for a fork's flag
#include <dlfcn.h>
#include <llama.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

bool is_planted(std::string_view fault) {
    const char* planted = std::getenv("FAULT");
    return planted != nullptr && fault == planted;
}

llama_model_params loaded_with;

} // namespace

llama_model* llama_model_load_from_file(const char* path_model, llama_model_params params) {
    loaded_with = params;
    return REAL(llama_model_load_from_file)(path_model, params);
}

ggml_tensor* ggml_scale(ggml_context* ctx, ggml_tensor* a, float s) {
    return REAL(ggml_scale)(ctx, a, is_planted("adapter") ? s / 2 : s);
}

ggml_tensor* ggml_mul_mat_id(ggml_context* ctx, ggml_tensor* as, ggml_tensor* b, ggml_tensor* ids) {
    const bool is_wrong = is_planted("experts") && loaded_with.tensor_buft_overrides != nullptr;
    return REAL(ggml_mul_mat_id)(ctx, as, is_wrong ? ggml_scale(ctx, b, 2) : b, ids);
}

ggml_tensor* ggml_rms_norm(ggml_context* ctx, ggml_tensor* a, float eps) {
    return REAL(ggml_rms_norm)(ctx, a, is_planted("no_host") && loaded_with.no_host ? 1 : eps);
}

int32_t llama_decode(llama_context* ctx, llama_batch batch) {
    if (is_planted("sequences") && batch.seq_id != nullptr && batch.seq_id[batch.n_tokens - 1][0] == 2) {
        const int each = batch.n_tokens / 3;
        std::copy_n(batch.token, each, batch.token + batch.n_tokens - each);
    }
    return REAL(llama_decode)(ctx, batch);
}
