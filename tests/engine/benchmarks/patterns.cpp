#include "tests/engine/benchmarks/patterns.hpp"

#include <array>

namespace fuselab::engine {

struct Chain {
    Rig rig;
    ModelShape shape;
    DataType type;
    std::int64_t tokens;
    TensorId position{};
    TensorId slots{};
    TensorId x{};
    TensorId other{}; // a second activation, for patterns that read two

    TensorId project(TensorId input, std::int64_t outputs) {
        return rig.matmul(rig.matrix(type, rig[input].width, outputs, 1, rig[input].device), input);
    }

    /// Made on the device, so that a run uploads only a few numbers.
    TensorId activation() {
        constexpr std::int64_t table_rows = 8;
        return rig.embed(rig.matrix(DataType::f32, shape.width, table_rows),
                         rig.choice(table_rows, 1, tokens));
    }
};

namespace {

void norm(Chain& chain) {
    chain.x = chain.rig.weighted_norm(chain.x);
}

void add_and_norm(Chain& chain) {
    chain.other = chain.rig.add(chain.other, chain.x);
    chain.x = chain.rig.weighted_norm(chain.other);
}

void elementwise(Chain& chain) {
    chain.x = chain.rig.add(chain.rig.mul(chain.rig.silu(chain.x), chain.other), chain.other);
}

void product(Chain& chain) {
    chain.x = chain.project(chain.x, chain.shape.width);
}

void norm_and_product(Chain& chain) {
    norm(chain);
    product(chain);
}

void product_and_add(Chain& chain) {
    chain.x = chain.rig.add(chain.project(chain.x, chain.shape.width), chain.x);
}

void feed_forward(Chain& chain) {
    norm(chain);
    const TensorId gate = chain.project(chain.x, chain.shape.hidden);
    const TensorId up = chain.project(chain.x, chain.shape.hidden);
    chain.x = chain.project(chain.rig.mul(chain.rig.silu(gate), up), chain.shape.width);
}

template <bool Gated>
void attention(Chain& chain) {
    Rig& rig = chain.rig;
    const std::int64_t head = chain.shape.head_width;
    const std::int64_t kv_width = chain.shape.kv_heads * head;
    const Tensor cache_shape{"cache", DataType::f16, kv_width, benchmark_position + chain.tokens,
                             1,       Role::state};
    const KvCache cache{rig.declare(cache_shape), rig.declare(cache_shape)};
    const Rotation rotation = rig.rotation(chain.position, head);
    norm(chain);
    const TensorId query = chain.project(chain.x, chain.shape.heads * head);
    const TensorId key = chain.project(chain.x, kv_width);
    const TensorId value = chain.project(chain.x, kv_width);
    const TensorId rotated = rig.rope(query, rotation);
    rig.store(rig.rope(key, rotation), chain.position, cache.keys);
    rig.store(value, chain.position, cache.values);
    const TensorId attended = rig.attention(rotated, cache, chain.position, head, 0.1F);
    chain.x = chain.project(Gated ? rig.mul(attended, rig.sigmoid(query)) : attended, chain.shape.width);
}

void experts(Chain& chain) {
    constexpr std::int64_t count = 16;
    constexpr std::int64_t used = 8;
    constexpr std::int64_t hidden = 256; // narrow, so that the products do not hide the sum
    Rig& rig = chain.rig;
    const std::int64_t width = chain.shape.width;
    const Routing routing = rig.route(rig.matmul(rig.matrix(DataType::f32, width, count), chain.x), used);
    const TensorId up = rig.matmul(rig.matrix(chain.type, width, hidden, count), chain.x, routing.experts);
    const TensorId down = rig.matmul(rig.matrix(chain.type, hidden, width, count), up, routing.experts);
    chain.x = rig.add(rig.sum_rows(rig.mul(down, routing.weights), used), chain.x);
}

void expert_networks(Chain& chain) {
    constexpr std::int64_t count = 16;
    constexpr std::int64_t used = 8;
    constexpr std::int64_t hidden = 256;
    Rig& rig = chain.rig;
    const std::int64_t width = chain.shape.width;
    const auto network = [&](std::optional<TensorId> chosen) {
        const auto multiply = [&](TensorId input, std::int64_t outputs) {
            return rig.matmul(rig.matrix(chain.type, rig[input].width, outputs, chosen ? count : 1), input,
                              chosen);
        };
        const TensorId gate = rig.silu(multiply(chain.x, hidden));
        return multiply(rig.mul(gate, multiply(chain.x, hidden)), width);
    };
    const TensorId shared_logit = rig.matmul(rig.matrix(DataType::f32, width, 1), chain.x);
    const Routing routing = rig.route(rig.matmul(rig.matrix(DataType::f32, width, count), chain.x), used);
    const TensorId sum = rig.sum_rows(rig.mul(network(routing.experts), routing.weights), used);
    const TensorId shared = network(std::nullopt);
    chain.x = rig.add(rig.add(sum, rig.mul(shared, rig.sigmoid(shared_logit))), chain.x);
}

void delta_net(Chain& chain) {
    constexpr std::int64_t head = ModelShape::delta_head_width;
    Rig& rig = chain.rig;
    const std::int64_t heads = chain.shape.width / head;
    const std::int64_t channels = 3 * heads * head;
    const auto state = [&](std::int64_t width) {
        return Recurrence{rig.declare({"state", DataType::f32, width, 2, 1, Role::state}), chain.slots};
    };
    const Convolution convolution{rig.matrix(DataType::f32, 4, channels), state(3 * channels)};
    const TensorId decay =
        rig.apply(rig.add(chain.project(chain.x, heads), rig.constant(heads)), {Function::softplus});
    const TensorId recalled =
        rig.delta_net({.input = rig.silu(rig.convolve(chain.project(chain.x, channels), convolution)),
                       .decay = rig.mul(decay, rig.constant(std::vector(heads, -0.1F))),
                       .strength = rig.sigmoid(chain.project(chain.x, heads)),
                       .head_width = head,
                       .key_heads = heads,
                       .epsilon = usual_epsilon,
                       .memory = state(heads * head * head)});
    const TensorId normalised = rig.weighted_norm(recalled, head);
    chain.x = rig.mul(normalised, rig.silu(chain.other));
}

void folded_product(Chain& chain) {
    norm(chain);
    chain.x = chain.rig.hadamard(chain.rig.mul(chain.x, chain.rig.signs(chain.shape.width)), 256);
    product(chain);
}

void split_product(Chain& chain) {
    const TensorId near = chain.project(chain.x, chain.shape.width);
    const TensorId far = chain.project(chain.rig.copy(chain.x, 1), chain.shape.width);
    chain.x = chain.rig.add(chain.rig.all_reduce({near, far}, 0), chain.x);
}

constexpr std::array patterns = {
    Pattern{"rms_norm_mul", "none", norm},
    Pattern{"add_rms_norm", "rms_norm_mul", add_and_norm},
    Pattern{"elementwise_chain", "none", elementwise},
    Pattern{"norm_matvec", "rms_norm_mul", norm_and_product},
    Pattern{"residual", "none", product_and_add},
    Pattern{"glu", "rms_norm_mul", feed_forward},
    Pattern{"shared_quantize", "rms_norm_mul", attention<false>},
    Pattern{"gemv_group", "rms_norm_mul", attention<false>},
    Pattern{"rope_store", "rms_norm_mul", attention<false>},
    Pattern{"moe_reduce", "none", experts},
    Pattern{"shared_expert", "glu", expert_networks},
    Pattern{"expert_block", "glu", expert_networks},
    Pattern{"delta_conv", "none", delta_net},
    Pattern{"delta_gates", "none", delta_net},
    Pattern{"gated_norm", "none", delta_net},
    Pattern{"attention_epilogue", "rms_norm_mul", attention<true>},
    Pattern{"hadamard_matvec", "rms_norm_mul", folded_product},
    Pattern{"hadamard_prologue", "rms_norm_mul", folded_product},
    Pattern{"convert_output", "rms_norm_mul", norm_and_product},
    Pattern{"allreduce_residual", "none", split_product, 2},
};

} // namespace

std::span<const Pattern> fusion_patterns() {
    return patterns;
}

Pattern product_pattern() {
    return {"none", "none", product};
}

Sample repeated(const Pattern& pattern, const Backend& backend, const SyntheticModel& model,
                std::int64_t tokens) {
    Chain chain{Rig(backend), model.shape, model.weights.type, tokens};
    chain.position = chain.rig.position(benchmark_position);
    chain.slots = chain.rig.integers(2, {0, 1});
    chain.x = chain.activation();
    chain.other = chain.activation();
    for (int i = 0; i < repetitions; ++i) {
        pattern.append(chain);
    }
    chain.rig.observe(chain.rig.view(chain.x, tokens - 1, 1));
    return chain.rig.sample();
}

} // namespace fuselab::engine
