// A graph builder whose inputs and weights come filled with seeded data.
#pragma once

#include "engine/backends/backend.hpp"
#include "engine/graph/builder.hpp"
#include "tests/engine/harness/random.hpp"

namespace fuselab::engine {

inline constexpr float usual_epsilon = 1e-5F;

class Rig : public Builder {
public:
    explicit Rig(const Backend& backend, std::uint32_t seed = 1);

    Random& random() { return random_; }

    TensorId floats(std::int64_t width, std::int64_t rows, float size = 1, int device = 0);
    TensorId floats(std::int64_t width, const std::vector<float>& values);
    TensorId integers(std::int64_t width, const std::vector<std::int32_t>& values);
    TensorId position(std::int64_t position) { return integers(1, {static_cast<std::int32_t>(position)}); }

    /// Like floats(), but in scratch memory, which the planner may let its last reader overwrite.
    TensorId scratch(std::int64_t width, std::int64_t rows, int device = 0);

    /// Has the host read a copy, so that the result itself stays scratch and may be written in place.
    TensorId observe(TensorId result) { return output(copied(result)); }

    TensorId matrix(DataType type, std::int64_t width, std::int64_t rows, std::int64_t matrices = 1,
                    int device = 0);

    /// A constant row: a norm's weight, or a bias.
    TensorId constant(std::int64_t width, int device = 0);

    TensorId constant(const std::vector<float>& values);

    /// A constant row of 1 and -1.
    TensorId signs(std::int64_t width);

    /// `chosen` different experts for each token.
    TensorId choice(std::int64_t experts, std::int64_t chosen, std::int64_t tokens);

    Rotation rotation(TensorId position, std::int64_t head_width, Pairing pairing = Pairing::adjacent,
                      std::optional<std::int64_t> pairs = {});

    /// With every position written, so that a kernel which looks past the current one is caught.
    KvCache full_cache(DataType type, std::int64_t width, std::int64_t positions);

    /// With room for ten snapshots.
    TensorId recurrent_state(std::int64_t width) {
        return declare({"state", DataType::f32, width, 10, 1, Role::state});
    }

    /// RmsNorm, then Mul by a new weight.
    TensorId weighted_norm(TensorId x, std::optional<std::int64_t> span = {});

    Sample sample() { return {finish(), std::move(data_)}; }

private:
    TensorId filled(TensorId id, Bytes bytes);
    TensorId copied(TensorId x) { return apply(x, {.function = Function::scale, .a = 1}); }

    Random random_;
    Data data_;
};

} // namespace fuselab::engine
