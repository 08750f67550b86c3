// A `load` request's settings, and their spelling in the llama.cpp version at hand. Each one is set, since
// llama.cpp's own defaults drift between builds.
#pragma once

#include <llama.h>
#include <nlohmann/json_fwd.hpp>

#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench::llama {

struct Settings {
    std::string model;
    int context = 512;
    std::string devices;      // "CUDA0/CUDA1", "CPU", or empty for llama.cpp's choice
    std::string tensor_split; // "1/1", or empty
    std::string split_mode = "layer";
    int logical_devices = 0;
    int gpu_layers = -1; // negative: all
    int batch = 2048;
    int ubatch = 512;
    int threads = 0;                            // 0: one for each physical core
    std::optional<bool> flash_attention = true; // empty for llama.cpp's choice
    std::string cache_type_k = "f16";
    std::string cache_type_v = "f16";
    std::optional<bool> mmap; // empty: on, unless a fork's flags load the model in another way
    bool cache_on_cpu = false;
    int main_gpu = 0;
    std::string tensor_overrides; // "exps=CPU;attn=CUDA1"
    int cpu_expert_layers = 0;
    std::string lora;
    int sequences = 1;

    /// What the build's llama-bench hands to the library under a fork's flags, as probe/ prints it. Both are
    /// empty when there are no such flags.
    std::string fork_model;
    std::string fork_context;
};

/// Throws `unsupported`, naming them, for keys that it has no use for.
Settings settings_of(const nlohmann::json& request);

/// The result points into its arguments, which the model must not outlive.
llama_model_params model_parameters(const Settings& settings, std::vector<ggml_backend_dev_t>& devices,
                                    const std::vector<float>& shares,
                                    const llama_model_tensor_buft_override* overrides);

llama_context_params context_parameters(const Settings& settings, int positions, int threads);

/// Whether it worked.
bool apply_adapter(llama_context* context, llama_adapter_lora* adapter);

} // namespace fuselab::bench::llama
