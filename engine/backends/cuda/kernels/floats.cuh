// Unquantized weights, which keep GGUF's layout: row after row.
#pragma once

#include "engine/backends/cuda/kernels/launch.hpp"
#include "engine/formats/data_type.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace fuselab::engine::cuda {

/// Calls `action.template operator()<Value>()` with the element type of f32, f16 or bf16.
template <class Action>
__device__ __forceinline__ auto with_float(DataType type, Action&& action) {
    switch (type) {
    case DataType::f16:
        return action.template operator()<half>();
    case DataType::bf16:
        return action.template operator()<nv_bfloat16>();
    case DataType::f32:
        return action.template operator()<float>();
    default:
        no_kernel_for("type of weight");
    }
}

/// `Count` adjacent values, moved by one instruction.
template <class Value, int Count>
struct alignas(sizeof(Value) * Count) Packet {
    Value values[Count];

    __device__ static Packet load(const Value* source) { return *reinterpret_cast<const Packet*>(source); }
    __device__ void store(Value* destination) const { *reinterpret_cast<Packet*>(destination) = *this; }
    __device__ float operator[](int i) const { return static_cast<float>(values[i]); }
};

} // namespace fuselab::engine::cuda
