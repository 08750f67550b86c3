// Elementwise chains. A piece of a row goes through every step in scratch memory before it is written, which
// is what makes them safe in place.
#include "engine/backends/cpu/launch.hpp"
#include "engine/graph/functions.hpp"

namespace fuselab::engine::cpu {
namespace {

constexpr std::int64_t piece_values = 2048;

struct BoundStep;

/// `values` starts at this column of this row.
using StepKernel = void (*)(const BoundStep& step, std::span<float> values, std::int64_t row,
                            std::int64_t column);

struct BoundStep {
    StepKernel run;
    const Kernels* kernels;
    Rows operand;
    float a;
    float b;
};

template <Function Which>
void with_constants(const BoundStep& step, std::span<float> values, std::int64_t row,
                    std::int64_t /*column*/) {
    const float a = step.operand ? *step.operand[row] : step.a;
    const float b = step.b;
    for (float& value : values) {
        value = apply(Which, value, a, b);
    }
}

template <Function Which>
void with_operand(const BoundStep& step, std::span<float> values, std::int64_t row, std::int64_t column) {
    if (step.operand.width <= 1) {
        with_constants<Which>(step, values, row, column);
        return;
    }
    for (std::int64_t start = column % step.operand.width; !values.empty(); start = 0) {
        const float* operand = step.operand[row] + start;
        const std::int64_t count = std::min(std::ssize(values), step.operand.width - start);
        for (std::int64_t i = 0; i < count; ++i) {
            values[i] = apply(Which, values[i], operand[i], 0);
        }
        values = values.subspan(count);
    }
}

void vector_silu(const BoundStep& step, std::span<float> values, std::int64_t /*row*/,
                 std::int64_t /*column*/) {
    step.kernels->silu(values);
}

void vector_sigmoid(const BoundStep& step, std::span<float> values, std::int64_t /*row*/,
                    std::int64_t /*column*/) {
    step.kernels->sigmoid(values);
}

struct NamedKernel {
    const char* name;
    StepKernel run;
};

NamedKernel kernel_of(Function function) {
    switch (function) {
    case Function::add:
        return {"add_f32", with_operand<Function::add>};
    case Function::mul:
        return {"mul_f32", with_operand<Function::mul>};
    case Function::silu:
        return {"silu_f32", vector_silu};
    case Function::sigmoid:
        return {"sigmoid_f32", vector_sigmoid};
    case Function::gelu:
        return {"gelu_f32", with_constants<Function::gelu>};
    case Function::softplus:
        return {"softplus_f32", with_constants<Function::softplus>};
    case Function::sqr:
        return {"sqr_f32", with_constants<Function::sqr>};
    case Function::scale:
        return {"scale_f32", with_constants<Function::scale>};
    case Function::clamp:
        break;
    }
    return {"clamp_f32", with_constants<Function::clamp>};
}

} // namespace

Launch launch_of(const Site& site, const Elementwise& op) {
    std::vector<BoundStep> steps;
    steps.reserve(op.steps.size());
    for (const Step& step : op.steps) {
        steps.push_back(
            {kernel_of(step.function).run, &site.kernels, site.rows(step.operand), step.a, step.b});
    }
    const Rows input = site.rows(op.input);
    const Rows output = site.rows(op.output);
    const auto work = [=](std::int64_t row, std::byte* scratch) {
        for (std::int64_t column = 0; column < output.width; column += piece_values) {
            const std::span piece(reinterpret_cast<float*>(scratch),
                                  std::min(piece_values, output.width - column));
            std::copy_n(input[row] + column, piece.size(), piece.data());
            for (const BoundStep& step : steps) {
                step.run(step, piece, row, column);
            }
            std::ranges::copy(piece, output[row] + column);
        }
    };
    return {op.steps.size() == 1 ? kernel_of(op.steps[0].function).name : "elementwise_chain_f32",
            {each_row(output.count, output.width, work, piece_values * sizeof(float))}};
}

} // namespace fuselab::engine::cpu
