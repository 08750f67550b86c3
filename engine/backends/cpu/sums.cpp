// Sums of rows: over experts, and over devices. A row is summed in scratch memory and then written, so the
// output may lie over any of its terms.
#include "engine/backends/cpu/launch.hpp"
#include "engine/graph/functions.hpp"

namespace fuselab::engine::cpu {
namespace {

void add_to(std::span<float> sums, const float* term) {
    std::transform(sums.begin(), sums.end(), term, sums.begin(), std::plus());
}

/// `sum_terms(row, sums)` forms a row, to which the addend is then added.
template <class SumTerms>
Phase each_sum(const Rows& output, const Rows& addend, const SumTerms& sum_terms) {
    const auto work = [=](std::int64_t row, std::byte* scratch) {
        const std::span sums(reinterpret_cast<float*>(scratch), output.width);
        sum_terms(row, sums);
        if (addend) {
            add_to(sums, addend[row]);
        }
        std::ranges::copy(sums, output[row]);
    };
    return each_row(output.count, output.width, work, output.width * sizeof(float));
}

} // namespace

Launch launch_of(const Site& site, const SumRows& op) {
    const Rows input = site.rows(op.input);
    const Rows weights = site.rows(op.weights);
    const Rows output = site.rows(op.output);
    const Rows shared = op.shared ? site.rows(op.shared->values) : Rows{};
    const Rows logit = op.shared ? site.rows(op.shared->logit) : Rows{};
    const std::int64_t terms = input.count / output.count;
    const auto sum_terms = [=](std::int64_t row, std::span<float> sums) {
        for (std::int64_t k = 0; k < terms; ++k) {
            const float* term = input[row * terms + k];
            const float weight = weights ? *weights[row * terms + k] : 1;
            for (std::size_t i = 0; i < sums.size(); ++i) {
                sums[i] = k == 0 ? term[i] * weight : sums[i] + term[i] * weight;
            }
        }
        if (shared) {
            const float weight = sigmoid(*logit[row]);
            for (std::size_t i = 0; i < sums.size(); ++i) {
                sums[i] += shared[row][i] * weight;
            }
        }
    };
    const bool fused = op.weights || op.addend || op.shared;
    return {kernel_with(fused ? "moe_reduce_f32" : "sum_rows_f32", {op.shared ? "shared" : ""}),
            {each_sum(output, site.rows(op.addend), sum_terms)}};
}

Launch launch_of(const Site& site, const AllReduce& op) {
    std::vector<Rows> parts(op.parts.size());
    std::ranges::transform(op.parts, parts.begin(), [&](TensorId part) { return site.rows(part); });
    const auto sum_terms = [=](std::int64_t row, std::span<float> sums) {
        std::ranges::copy(parts.front().span(row), sums.begin());
        for (const Rows& part : std::span(parts).subspan(1)) {
            add_to(sums, part[row]);
        }
    };
    return {op.addend ? "allreduce_f32<true>" : "allreduce_f32<false>",
            {each_sum(site.rows(op.output), site.rows(op.addend), sum_terms)}};
}

} // namespace fuselab::engine::cpu
