#include "bench/arms/workers/llama/settings.hpp"

#include "engine/base/error.hpp"

namespace fuselab::bench::llama {
namespace {

// The templates let `requires` ask what this version's llama.h declares.

template <class Mode = llama_split_mode>
Mode split_mode(const std::string& name) {
    if (name == "none") {
        return LLAMA_SPLIT_MODE_NONE;
    }
    if (name == "layer") {
        return LLAMA_SPLIT_MODE_LAYER;
    }
    if constexpr (requires { Mode::LLAMA_SPLIT_MODE_ROW; }) {
        if (name == "row") {
            return Mode::LLAMA_SPLIT_MODE_ROW;
        }
    }
    if constexpr (requires { Mode::LLAMA_SPLIT_MODE_TENSOR; }) {
        if (name == "tensor") {
            return Mode::LLAMA_SPLIT_MODE_TENSOR;
        }
    }
    throw Error(ErrorKind::unsupported, "this build has no split mode '" + name + "'");
}

template <class Parameters>
void set_mmap(Parameters& parameters, bool mapped) {
    if constexpr (requires { parameters.load_mode; }) {
        using Mode = decltype(parameters.load_mode);
        parameters.load_mode = mapped ? Mode::LLAMA_LOAD_MODE_MMAP : Mode::LLAMA_LOAD_MODE_NONE;
    } else {
        parameters.use_mmap = mapped;
    }
    if constexpr (requires { parameters.use_direct_io; }) {
        parameters.use_direct_io = false; // where it is on, it overrides use_mmap
    }
}

template <class Parameters>
void set_flash_attention(Parameters& parameters, bool fused) {
    if constexpr (requires { parameters.flash_attn_type; }) {
        using Type = decltype(parameters.flash_attn_type);
        parameters.flash_attn_type =
            fused ? Type::LLAMA_FLASH_ATTN_TYPE_ENABLED : Type::LLAMA_FLASH_ATTN_TYPE_DISABLED;
    } else {
        parameters.flash_attn = fused;
    }
}

/// Asks the build itself, so that a fork's own cache types work.
ggml_type cache_type(const std::string& name) {
    for (int index = 0; index < GGML_TYPE_COUNT; ++index) {
        const auto type = static_cast<ggml_type>(index);
        if (const char* known = ggml_type_name(type); known != nullptr && name == known) {
            return type;
        }
    }
    throw Error(ErrorKind::unsupported, "this build has no cache type '" + name + "'");
}

} // namespace

llama_model_params model_parameters(const Settings& settings, std::vector<ggml_backend_dev_t>& devices,
                                    const std::vector<float>& shares) {
    constexpr int all_layers = 999; // older builds give a negative count no meaning
    llama_model_params parameters = llama_model_default_params();
    parameters.devices = devices.empty() ? nullptr : devices.data();
    parameters.n_gpu_layers = settings.gpu_layers < 0 ? all_layers : settings.gpu_layers;
    parameters.split_mode = split_mode(settings.split_mode);
    parameters.main_gpu = 0;
    parameters.tensor_split = shares.data();
    parameters.progress_callback = [](float, void*) { return true; }; // instead of a row of dots
    set_mmap(parameters, settings.mmap);
    return parameters;
}

llama_context_params context_parameters(const Settings& settings, int positions, int threads) {
    llama_context_params parameters = llama_context_default_params();
    parameters.n_ctx = positions;
    parameters.n_batch = settings.batch;
    parameters.n_ubatch = settings.ubatch;
    parameters.n_threads = threads;
    parameters.n_threads_batch = threads;
    parameters.type_k = cache_type(settings.cache_type_k);
    parameters.type_v = cache_type(settings.cache_type_v);
    parameters.offload_kqv = true;
    parameters.op_offload = true;
    parameters.embeddings = false;
    parameters.swa_full = false;
    set_flash_attention(parameters, settings.flash_attention);
    return parameters;
}

} // namespace fuselab::bench::llama
