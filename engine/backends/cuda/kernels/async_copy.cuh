// Copies from global to shared memory that run while their threads go on.
#pragma once

#include <cstdint>

namespace fuselab::engine::cuda {

__device__ inline std::uint32_t shared_address(const void* pointer) {
    return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Both addresses are multiples of 16.
__device__ inline void copy_16_bytes(void* shared, const void* global) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)), "l"(global)
                 : "memory");
}

__device__ inline void copy_16_bytes_or_zeros(void* shared, const void* global, bool copies) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)), "l"(global),
                 "r"(copies ? 16 : 0)
                 : "memory");
}

__device__ inline void copy_4_bytes(void* shared, const void* global) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared_address(shared)), "l"(global)
                 : "memory");
}

__device__ inline void copy_4_bytes_or_zeros(void* shared, const void* global, bool copies) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(shared_address(shared)), "l"(global),
                 "r"(copies ? 4 : 0)
                 : "memory");
}

/// Waits for this thread's own copies.
__device__ inline void await_copies() {
    asm volatile("cp.async.wait_all;" ::: "memory");
}

} // namespace fuselab::engine::cuda
