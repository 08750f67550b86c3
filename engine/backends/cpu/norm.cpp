#include "engine/backends/cpu/norm.hpp"

#include <cmath>

namespace fuselab::engine::cpu {

void Normaliser::operator()(std::span<const float> input, float* output) const {
    for (std::size_t first = 0; first < input.size(); first += span_) {
        const std::span<const float> values = input.subspan(first, span_);
        const float scale =
            1 / std::sqrt(kernels_->sum_of_squares(values) / static_cast<float>(span_) + epsilon_);
        for (std::size_t i = 0; i < span_; ++i) {
            output[first + i] = weight_ != nullptr ? values[i] * scale * weight_[i] : values[i] * scale;
        }
    }
}

void RowPrologue::operator()(std::span<const float> input, float* output) const {
    const std::span values(output, input.size());
    if (normalise_) {
        (*normalise_)(input, output);
    } else if (output != input.data()) {
        std::ranges::copy(input, output);
    }
    if (signs_ != nullptr) {
        std::transform(values.begin(), values.end(), signs_, output, std::multiplies());
    }
    if (span_ > 1) {
        kernels_->hadamard(values, span_);
    }
}

void multiply_by_gate(std::span<float> values, const float* gate, void (*function)(std::span<float>),
                      std::byte* scratch) {
    const std::span factors(reinterpret_cast<float*>(scratch), values.size());
    std::copy_n(gate, factors.size(), factors.begin());
    function(factors);
    std::ranges::transform(values, factors, values.begin(), std::multiplies());
}

Launch launch_of(const Site& site, const Hadamard& op) {
    const Rows input = site.rows(op.input);
    const Rows output = site.rows(op.output);
    const RowPrologue transform(site, op.norm, op.mixing, input.width);
    const auto work = [=](std::int64_t row, std::byte*) { transform(input.span(row), output[row]); };
    return {kernel_with("hadamard_f32", {op.norm ? "norm" : "", op.mixing.signs ? "signs" : ""}),
            {each_row(input.count, input.width, work)}};
}

Launch launch_of(const Site& site, const RmsNorm& op) {
    const Normaliser normalise(site, op.norm, op.span);
    const Rows input = site.rows(op.input);
    const Rows output = site.rows(op.output);
    if (!op.add) {
        const auto work = [=](std::int64_t row, std::byte*) { normalise(input.span(row), output[row]); };
        return {op.norm.weight ? "rms_norm_f32<true>" : "rms_norm_f32<false>",
                {each_row(input.count, input.width, work)}};
    }
    const Rows addend = site.rows(op.add->addend);
    const Rows sum = site.rows(op.add->sum);
    // A row of both inputs is used up before the normalised one is written, so either may lie under it.
    const auto work = [=](std::int64_t row, std::byte*) {
        std::transform(input[row], input[row] + input.width, addend[row], sum[row], std::plus());
        normalise(sum.span(row), output[row]);
    };
    return {"add_rms_norm_f32", {each_row(input.count, input.width, work)}};
}

} // namespace fuselab::engine::cpu
