// The addresses that a call of the CUDA driver hands to the device.
#pragma once

#include <cupti.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace fuselab::bench::cupti {

struct Arguments {
    const char* kind = "kernel"; // or "memcpy" or "memset"
    std::vector<std::uint64_t> words;
};

/// Empty for a call that starts no work within device memory. Of a kernel it takes every aligned word that
/// could be an address, inside structures too.
std::optional<Arguments> arguments_of(const CUpti_CallbackData& call);

} // namespace fuselab::bench::cupti
