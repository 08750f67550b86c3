// A kernel with its grid and arguments, worked out once and launched many times.
#pragma once

#include "engine/base/error.hpp"

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

namespace fuselab::engine::cuda {

struct Grid {
    struct Blocks {
        int x = 1;
        int y = 1;
        int z = 1;
    };

    Blocks blocks;
    int threads = 0;
    std::size_t shared_bytes = 0;
};

/// What a mat-vec's blocks should do when some multiprocessors are taken.
enum class Start : std::uint8_t {
    in_turn,
    at_once,        // two blocks on a multiprocessor cost less than holding up the next mat-vec
    after_the_last, // it is small and has time to spare, so it need not disturb the mat-vec before it
};

struct Launch {
    const void* kernel = nullptr;
    Grid grid;
    std::vector<std::byte> arguments; // every kernel takes one struct
    bool starts_late = false;         // it would read early what the launch before it writes

    // See spread.hpp.
    int filling_threads = 0;     // with so many, no two of its blocks fit in a multiprocessor's registers
    bool leaves_no_room = false; // for a mat-vec, on the multiprocessors that it runs on
    Start start = Start::in_turn;
};

template <class Arguments>
Launch make_launch(void (*kernel)(Arguments), const Grid& grid, const Arguments& arguments) {
    static_assert(std::is_trivially_copyable_v<Arguments>);
    Launch launch{reinterpret_cast<const void*>(kernel), grid, std::vector<std::byte>(sizeof arguments)};
    std::memcpy(launch.arguments.data(), &arguments, sizeof arguments);
    return launch;
}

/// Ends a dispatch that has listed all of its cases. limits.cpp keeps every other value from getting so far.
[[noreturn]] __host__ __device__ inline void no_kernel_for([[maybe_unused]] const char* what) {
#ifdef __CUDA_ARCH__
    __trap();
    __builtin_unreachable();
#else
    throw Error(ErrorKind::internal, std::string("there is no CUDA kernel for this ") + what);
#endif
}

template <class Integer>
__host__ __device__ constexpr Integer ceil_div(Integer value, std::type_identity_t<Integer> divisor) {
    return (value + divisor - 1) / divisor;
}

template <class Integer>
__host__ __device__ constexpr Integer round_up(Integer value, std::type_identity_t<Integer> multiple) {
    return ceil_div(value, multiple) * multiple;
}

} // namespace fuselab::engine::cuda
