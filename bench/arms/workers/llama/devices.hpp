// Chooses llama.cpp's devices, and finds out which ones it really used: left alone, it falls back on the CPU
// or on another split without a word.
#pragma once

#include "bench/arms/workers/llama/log.hpp"
#include "bench/arms/workers/llama/settings.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace fuselab::bench::llama {

/// Starts the back ends. Builds that load theirs at run time have them in one of `folders`.
void start_backends(const Settings& settings, const std::vector<std::string>& folders);

/// The devices asked for, ended by a null as llama.cpp wants them. Empty when the choice is its own.
std::vector<ggml_backend_dev_t> chosen_devices(const Settings& settings);

/// Each device's share, padded with zeros to llama.cpp's most devices.
std::vector<float> device_shares(const Settings& settings);

struct Placement {
    std::vector<ggml_backend_dev_t> gpus; // those that hold weights, in order
    std::int64_t memory_bytes = 0;        // on them; with none, on the host
};

/// Throws `unsupported` when the buffers show that a split which was asked for did not take place.
Placement placement(const Settings& settings, const std::vector<Buffer>& buffers);

} // namespace fuselab::bench::llama
