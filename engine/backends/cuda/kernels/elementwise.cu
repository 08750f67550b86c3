// Functions of one value at a time. A thread takes four adjacent values where every width allows it, else
// one.
//
// In place: a thread reads its own values of every tensor before it writes them.
#include "engine/backends/cuda/kernels/floats.cuh"
#include "engine/backends/cuda/kernels/lowering.hpp"
#include "engine/backends/cuda/kernels/threads.cuh"
#include "engine/graph/functions.hpp"

namespace fuselab::engine::cuda {
namespace {

struct Operand {
    const float* values; // null where the function takes none
    int width;
    int row_stride; // 0 repeats one row
};

struct ChainStep {
    Function function;
    Operand operand;
    float a;
    float b;
};

template <int Steps>
struct ChainArguments {
    Operand input;
    float* output;
    bool by_fours;
    int count;
    ChainStep steps[Steps];
};

template <int Count>
__device__ Packet<float, Count> load_operand(const Operand& operand, int index) {
    const float* row = operand.values + static_cast<std::size_t>(blockIdx.x) * operand.row_stride;
    if (operand.width > 1) {
        return Packet<float, Count>::load(row + (index < operand.width ? index : index % operand.width));
    }
    Packet<float, Count> repeated;
    for (float& value : repeated.values) {
        value = *row;
    }
    return repeated;
}

template <int Count, int Steps, class FunctionOf>
__device__ void apply_steps(const ChainArguments<Steps>& arguments, FunctionOf function_of) {
    const int index = (blockIdx.y * blockDim.x + threadIdx.x) * Count;
    if (index >= arguments.input.width) {
        return;
    }
    Packet<float, Count> x = load_operand<Count>(arguments.input, index);
#pragma unroll 1
    for (int s = 0; s < (Steps == 1 ? 1 : arguments.count); ++s) {
        const ChainStep& step = arguments.steps[s];
        const bool binary = step.operand.values != nullptr;
        const auto operand = binary ? load_operand<Count>(step.operand, index) : Packet<float, Count>{};
#pragma unroll
        for (int i = 0; i < Count; ++i) {
            x.values[i] = apply(function_of(step), x[i], binary ? operand[i] : step.a, step.b);
        }
    }
    x.store(arguments.output + static_cast<std::size_t>(blockIdx.x) * arguments.input.width + index);
}

template <int Steps, class FunctionOf>
__device__ void apply_chain(const ChainArguments<Steps>& arguments, FunctionOf function_of) {
    take_turn();
    if (arguments.by_fours) {
        apply_steps<4>(arguments, function_of);
    } else {
        apply_steps<1>(arguments, function_of);
    }
}

__global__ void elementwise_chain_f32(const __grid_constant__ ChainArguments<max_chain_steps> arguments) {
    apply_chain(arguments, [](const ChainStep& step) { return step.function; });
}

// A kernel of its own name for each unfused function, so that a census tells them apart.
#define FUSELAB_UNFUSED_KERNEL(function)                                                                     \
    __global__ void function##_f32(const __grid_constant__ ChainArguments<1> arguments) {                    \
        apply_chain(arguments, [](const ChainStep&) { return Function::function; });                         \
    }
FUSELAB_UNFUSED_KERNEL(add)
FUSELAB_UNFUSED_KERNEL(mul)
FUSELAB_UNFUSED_KERNEL(silu)
FUSELAB_UNFUSED_KERNEL(gelu)
FUSELAB_UNFUSED_KERNEL(softplus)
FUSELAB_UNFUSED_KERNEL(sqr)
FUSELAB_UNFUSED_KERNEL(scale)
FUSELAB_UNFUSED_KERNEL(clamp)
FUSELAB_UNFUSED_KERNEL(sigmoid)
#undef FUSELAB_UNFUSED_KERNEL

auto unfused_kernel(Function function) {
    switch (function) {
    case Function::add:
        return add_f32;
    case Function::mul:
        return mul_f32;
    case Function::silu:
        return silu_f32;
    case Function::sigmoid:
        return sigmoid_f32;
    case Function::gelu:
        return gelu_f32;
    case Function::softplus:
        return softplus_f32;
    case Function::sqr:
        return sqr_f32;
    case Function::scale:
        return scale_f32;
    case Function::clamp:
        return clamp_f32;
    }
    no_kernel_for("function");
}

Operand operand_of(const Site& site, TensorId id) {
    const Tensor& tensor = site.graph[id];
    return {site.at(id), site.width(id), tensor.rows == 1 ? 0 : static_cast<int>(tensor.row_stride())};
}

template <int Steps>
Launch chain_launch(const Site& site, const Elementwise& op, void (*kernel)(ChainArguments<Steps>)) {
    ChainArguments<Steps> arguments{operand_of(site, op.input), site.at(op.output),
                                    site.width(op.input) % 4 == 0};
    for (const Step& step : op.steps) {
        const Operand operand = step.operand ? operand_of(site, *step.operand) : Operand{};
        arguments.steps[arguments.count++] = {step.function, operand, step.a, step.b};
        arguments.by_fours &= operand.width == 1 || operand.width % 4 == 0;
    }
    constexpr int threads = 256;
    const int blocks_per_row = ceil_div(arguments.input.width, arguments.by_fours ? 4 * threads : threads);
    return make_launch(kernel, {{site.rows(op.output), blocks_per_row}, threads}, arguments);
}

} // namespace

Launches lower(const Site& site, const Elementwise& op) {
    return {op.steps.size() == 1 ? chain_launch(site, op, unfused_kernel(op.steps.front().function))
                                 : chain_launch(site, op, elementwise_chain_f32)};
}

} // namespace fuselab::engine::cuda
