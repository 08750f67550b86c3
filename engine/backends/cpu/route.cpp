// Chooses the largest values of each row: a token's experts, or the next token.
#include "engine/backends/cpu/launch.hpp"

#include <cmath>
#include <numeric>

namespace fuselab::engine::cpu {
namespace {

void softmax(std::span<const float> logits, std::span<float> shares) {
    const float largest = std::ranges::max(logits);
    std::ranges::transform(logits, shares.begin(), [&](float logit) { return std::exp(logit - largest); });
    const float total = std::accumulate(shares.begin(), shares.end(), 0.0F);
    for (float& share : shares) {
        share /= total;
    }
}

} // namespace

Launch launch_of(const Site& site, const Route& op) {
    const Rows logits = site.rows(op.logits);
    const std::int64_t used = site.graph[op.experts].width;
    auto* experts = site.address<std::int32_t>(op.experts);
    auto* weights = site.address<float>(op.weights);
    const auto work = [=, renormalise = op.renormalise](std::int64_t token, std::byte* scratch) {
        const std::span shares(reinterpret_cast<float*>(scratch), logits.width);
        softmax(logits.span(token), shares);
        const std::span chosen(weights + token * used, used);
        for (std::int64_t slot = 0; slot < used; ++slot) {
            const auto best = std::ranges::max_element(shares); // a real expert, even among NaNs
            experts[token * used + slot] = static_cast<std::int32_t>(best - shares.begin());
            chosen[slot] = *best;
            *best = -1;
        }
        const float total = renormalise ? std::accumulate(chosen.begin(), chosen.end(), 0.0F) : 1;
        for (float& weight : chosen) {
            weight /= total;
        }
    };
    return {"route_experts",
            {each_row(logits.count, logits.width * used, work, logits.width * sizeof(float))}};
}

Launch launch_of(const Site& site, const ArgMax& op) {
    const Rows input = site.rows(op.input);
    auto* output = site.address<std::int32_t>(op.output);
    const auto work = [=](std::int64_t row, std::byte*) {
        output[row] =
            static_cast<std::int32_t>(std::max_element(input[row], input[row] + input.width) - input[row]);
    };
    return {"arg_max_f32", {each_row(input.count, input.width, work)}};
}

} // namespace fuselab::engine::cpu
