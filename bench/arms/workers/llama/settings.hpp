// A `load` request's settings, and their spelling in the llama.cpp version at hand. Each one is set, since
// llama.cpp's own defaults drift between builds.
#pragma once

#include <llama.h>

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
    int threads = 0; // 0: one for each physical core
    bool flash_attention = true;
    std::string cache_type_k = "f16";
    std::string cache_type_v = "f16";
    bool mmap = true;
};

/// The result points into `devices` and `shares`, which the model must not outlive.
llama_model_params model_parameters(const Settings& settings, std::vector<ggml_backend_dev_t>& devices,
                                    const std::vector<float>& shares);

llama_context_params context_parameters(const Settings& settings, int positions, int threads);

} // namespace fuselab::bench::llama
