#include "bench/arms/workers/llama/settings.hpp"

#include "bench/core/settings.hpp"
#include "engine/base/error.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace fuselab::bench::llama {
namespace {

/// A `load` request, which knows the keys that nothing has asked it for.
class LoadKeys {
public:
    explicit LoadKeys(const nlohmann::json& request) : left_(request) {
        for (const char* key : {"op", "protocol", "verbose", setting::depth.key}) {
            left_.erase(key);
        }
    }

    /// A key that is absent or null leaves the value alone.
    template <class Plain, class Place>
    void take(const char* key, Place& place) {
        if (const auto found = left_.find(key); found != left_.end() && !found->is_null()) {
            place = static_cast<Place>(found->get<Plain>());
        }
        left_.erase(key);
    }

    template <class Plain, class Place>
    void take(const Key<Plain>& named, Place& place) {
        take<Plain>(named.key, place);
    }

    void refuse_the_rest() const {
        std::string keys;
        for (const auto& [key, value] : left_.items()) {
            keys += (keys.empty() ? "" : ", ") + key;
        }
        if (!keys.empty()) {
            throw Error(ErrorKind::unsupported, "the llama.cpp worker has no use for " + keys,
                        "give a flag of llama-bench with --args");
        }
    }

private:
    nlohmann::json left_;
};

/// The library's defaults, with a fork's bytes laid over all but its pointers.
template <class Parameters>
Parameters overlaid(Parameters parameters, const std::string& printed) {
    if (!printed.empty() && printed.size() != 2 * sizeof parameters) {
        throw Error(ErrorKind::unsupported, "this build's llama-bench has other parameters than its llama.h");
    }
    auto* bytes = reinterpret_cast<unsigned char*>(&parameters);
    for (std::size_t at = 0; at < printed.size(); at += 2) {
        if (printed[at] != 'p') {
            bytes[at / 2] = static_cast<unsigned char>(std::stoi(printed.substr(at, 2), nullptr, 16));
        }
    }
    return parameters;
}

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
void set_flash_attention(Parameters& parameters, std::optional<bool> fused) {
    if constexpr (requires { parameters.flash_attn_type; }) {
        using Type = decltype(parameters.flash_attn_type);
        parameters.flash_attn_type = Type::LLAMA_FLASH_ATTN_TYPE_AUTO;
        if (fused) {
            parameters.flash_attn_type =
                *fused ? Type::LLAMA_FLASH_ATTN_TYPE_ENABLED : Type::LLAMA_FLASH_ATTN_TYPE_DISABLED;
        }
    } else if (fused) {
        parameters.flash_attn = *fused;
    } else {
        throw Error(ErrorKind::unsupported, "this build cannot choose flash attention by itself");
    }
}

template <class LlamaContext>
int set_adapter(LlamaContext* context, llama_adapter_lora* adapter) {
    float scale = 1;
    if constexpr (requires { llama_set_adapters_lora(context, &adapter, 1, &scale); }) {
        return llama_set_adapters_lora(context, &adapter, 1, &scale);
    } else {
        return llama_set_adapter_lora(context, adapter, scale);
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

Settings settings_of(const nlohmann::json& request) {
    Settings settings;
    LoadKeys keys(request);
    keys.take<std::string>("model", settings.model);
    keys.take<int>("context", settings.context);
    keys.take(setting::devices, settings.devices);
    keys.take(setting::tensor_split, settings.tensor_split);
    keys.take(setting::split_mode, settings.split_mode);
    keys.take(setting::logical_devices, settings.logical_devices);
    keys.take(setting::gpu_layers, settings.gpu_layers);
    keys.take(setting::main_gpu, settings.main_gpu);
    keys.take(setting::tensor_overrides, settings.tensor_overrides);
    keys.take(setting::cpu_expert_layers, settings.cpu_expert_layers);
    keys.take(setting::cache_on_cpu, settings.cache_on_cpu);
    keys.take(setting::lora, settings.lora);
    keys.take(setting::sequences, settings.sequences);
    keys.take(setting::batch, settings.batch);
    keys.take(setting::ubatch, settings.ubatch);
    keys.take(setting::threads, settings.threads);
    keys.take(setting::cache_type_k, settings.cache_type_k);
    keys.take(setting::cache_type_v, settings.cache_type_v);
    keys.take(setting::mmap, settings.mmap);
    nlohmann::json attention = true;
    keys.take<nlohmann::json>(setting::flash_attention.key, attention);
    settings.flash_attention =
        attention == setting::automatic ? std::nullopt : std::optional(attention.get<bool>());
    keys.refuse_the_rest();
    if (std::min({settings.context, settings.batch, settings.ubatch, settings.sequences}) < 1) {
        throw Error(ErrorKind::bad_input, "context, batch, ubatch and sequences must be at least 1");
    }
    return settings;
}

llama_model_params model_parameters(const Settings& settings, std::vector<ggml_backend_dev_t>& devices,
                                    const std::vector<float>& shares,
                                    const llama_model_tensor_buft_override* overrides) {
    constexpr int all_layers = 999; // older builds give a negative count no meaning
    llama_model_params parameters = overlaid(llama_model_default_params(), settings.fork_model);
    parameters.devices = devices.empty() ? nullptr : devices.data();
    parameters.n_gpu_layers = settings.gpu_layers < 0 ? all_layers : settings.gpu_layers;
    parameters.split_mode = split_mode(settings.split_mode);
    parameters.main_gpu = settings.main_gpu;
    parameters.tensor_buft_overrides = overrides;
    parameters.tensor_split = shares.data();
    parameters.progress_callback = [](float, void*) { return true; }; // instead of a row of dots
    if (settings.mmap || settings.fork_model.empty()) {
        set_mmap(parameters, settings.mmap.value_or(true));
    }
    return parameters;
}

llama_context_params context_parameters(const Settings& settings, int positions, int threads) {
    llama_context_params parameters = overlaid(llama_context_default_params(), settings.fork_context);
    parameters.n_ctx = positions * settings.sequences;
    parameters.n_seq_max = settings.sequences;
    parameters.n_batch = settings.batch * settings.sequences; // the micro-batch bounds the work of one launch
    parameters.n_ubatch = settings.ubatch;
    parameters.n_threads = threads;
    parameters.n_threads_batch = threads;
    parameters.type_k = cache_type(settings.cache_type_k);
    parameters.type_v = cache_type(settings.cache_type_v);
    parameters.offload_kqv = !settings.cache_on_cpu;
    if (settings.fork_context.empty()) {
        parameters.op_offload = true;
        parameters.embeddings = false;
        parameters.swa_full = false;
    }
    set_flash_attention(parameters, settings.flash_attention);
    return parameters;
}

bool apply_adapter(llama_context* context, llama_adapter_lora* adapter) {
    return set_adapter(context, adapter) == 0;
}

} // namespace fuselab::bench::llama
