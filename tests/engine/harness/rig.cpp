#include "tests/engine/harness/rig.hpp"

#include <cmath>
#include <numeric>
#include <utility>

namespace fuselab::engine {

Rig::Rig(const Backend& backend, std::uint32_t seed)
    : Builder(
          [&](const Tensor& weights, std::int64_t tokens) { return backend.operand_type(weights, tokens); }),
      random_(seed) {}

TensorId Rig::filled(TensorId id, Bytes bytes) {
    data_[id] = std::move(bytes);
    return id;
}

TensorId Rig::floats(std::int64_t width, std::int64_t rows, float size, int device) {
    return filled(input(width, rows, DataType::f32, device), to_bytes(random_.values(width * rows, size)));
}

TensorId Rig::floats(std::int64_t width, const std::vector<float>& values) {
    return filled(input(width, std::ssize(values) / width), to_bytes(values));
}

TensorId Rig::integers(std::int64_t width, const std::vector<std::int32_t>& values) {
    return filled(input(width, std::ssize(values) / width, DataType::i32), to_bytes(values));
}

TensorId Rig::scratch(std::int64_t width, std::int64_t rows, int device) {
    return copied(floats(width, rows, 1, device));
}

TensorId Rig::matrix(DataType type, std::int64_t width, std::int64_t rows, std::int64_t matrices,
                     int device) {
    const Tensor weights{"matrix", type, width, rows, matrices, Role::weight, device};
    return filled(declare(weights), random_.matrix(weights));
}

TensorId Rig::constant(std::int64_t width, int device) {
    return filled(declare({.name = "constant", .width = width, .role = Role::weight, .device = device}),
                  to_bytes(random_.values(width, 1.5F)));
}

TensorId Rig::constant(const std::vector<float>& values) {
    return filled(declare({.name = "constant", .width = std::ssize(values), .role = Role::weight}),
                  to_bytes(values));
}

TensorId Rig::signs(std::int64_t width) {
    std::vector<float> values(width);
    for (float& value : values) {
        value = random_.below(2) == 0 ? 1 : -1;
    }
    return constant(values);
}

TensorId Rig::choice(std::int64_t experts, std::int64_t chosen, std::int64_t tokens) {
    std::vector<std::int32_t> deck(experts);
    std::iota(deck.begin(), deck.end(), 0);
    std::vector<std::int32_t> numbers;
    for (std::int64_t i = 0; i < chosen * tokens; ++i) {
        const std::int64_t slot = i % chosen;
        std::swap(deck[slot], deck[slot + random_.below(experts - slot)]);
        numbers.push_back(deck[slot]);
    }
    return integers(chosen, numbers);
}

Rotation Rig::rotation(TensorId position, std::int64_t head_width, Pairing pairing,
                       std::optional<std::int64_t> pairs) {
    std::vector<float> frequencies(pairs.value_or(head_width / 2));
    for (std::size_t i = 0; i < frequencies.size(); ++i) {
        frequencies[i] = std::pow(10000.0F, -static_cast<float>(i) / static_cast<float>(frequencies.size()));
    }
    const TensorId table =
        declare({.name = "frequencies", .width = std::ssize(frequencies), .role = Role::weight});
    return {position, filled(table, to_bytes(frequencies)), head_width, pairing, 1.125F};
}

KvCache Rig::full_cache(DataType type, std::int64_t width, std::int64_t positions) {
    const TensorId start = position(0);
    const auto full = [&](const char* name) {
        const TensorId cache = declare({name, type, width, positions, 1, Role::state});
        store(floats(width, positions), start, cache);
        return cache;
    };
    return {full("keys"), full("values")};
}

TensorId Rig::weighted_norm(TensorId x, std::optional<std::int64_t> span) {
    const TensorId weight = constant(span.value_or((*this)[x].width), (*this)[x].device);
    return mul(rms_norm(x, usual_epsilon, span), weight);
}

} // namespace fuselab::engine
