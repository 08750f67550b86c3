// Rotary positions, and writes to the cache, which keeps its rows as GGUF would.
#include "engine/backends/cpu/norm.hpp"
#include "engine/formats/quantize.hpp"

#include <cmath>

namespace fuselab::engine::cpu {
namespace {

class Rotator {
public:
    /// A cosine and a sine, times the magnitude.
    struct Turn {
        float cos;
        float sin;
    };

    Rotator(const Site& site, const Rotation& rotation)
        : position_(site.address<std::int32_t>(rotation.position)),
          frequencies_(site.rows(rotation.frequencies).span(0)),
          rotation_(rotation) {}

    [[nodiscard]] std::size_t table_bytes() const { return frequencies_.size() * sizeof(Turn); }

    /// Every head of a row shares these.
    std::span<const Turn> turns(std::int64_t row, std::byte* memory) const {
        const std::span table(reinterpret_cast<Turn*>(memory), frequencies_.size());
        std::ranges::transform(frequencies_, table.begin(), [&](float frequency) {
            const float angle = static_cast<float>(*position_ + row) * frequency;
            return Turn{std::cos(angle) * rotation_.magnitude, std::sin(angle) * rotation_.magnitude};
        });
        return table;
    }

    /// Normalises, if asked, and rotates each head. The output may be the input.
    void rotate(std::span<const float> input, const std::optional<Normaliser>& normalise,
                std::span<const Turn> turns, float* output) const {
        if (normalise) {
            (*normalise)(input, output);
        } else if (output != input.data()) {
            std::ranges::copy(input, output);
        }
        for (float* head = output; head < output + input.size(); head += rotation_.head_width) {
            if (rotation_.pairing == Pairing::adjacent) {
                turn_pairs<2>(head, 1, turns);
            } else {
                turn_pairs<1>(head, turns.size(), turns);
            }
        }
    }

private:
    template <std::size_t Step>
    static void turn_pairs(float* head, std::size_t distance, std::span<const Turn> turns) {
        for (std::size_t i = 0; i < turns.size(); ++i) {
            const float x = head[i * Step];
            const float y = head[i * Step + distance];
            head[i * Step] = x * turns[i].cos - y * turns[i].sin;
            head[i * Step + distance] = x * turns[i].sin + y * turns[i].cos;
        }
    }

    const std::int32_t* position_;
    std::span<const float> frequencies_;
    Rotation rotation_;
};

class CacheWriter {
public:
    CacheWriter(const Site& site, TensorId cache, TensorId position)
        : kernels_(&site.kernels),
          type_(site.graph[cache].type),
          first_(site.addresses[cache]),
          position_(site.address<std::int32_t>(position)) {}

    void operator()(std::int64_t row, std::span<const float> values) const {
        std::byte* stored = first_ + (*position_ + row) * bytes_of(type_, std::ssize(values));
        if (type_ == DataType::f16) {
            kernels_->to_halves(values, reinterpret_cast<Half*>(stored));
        } else {
            quantize_row(type_, values, stored);
        }
    }

private:
    const Kernels* kernels_;
    DataType type_;
    std::byte* first_;
    const std::int32_t* position_;
};

} // namespace

Launch launch_of(const Site& site, const Rope& op) {
    const Rotator rotator(site, op.rotation);
    const Rows input = site.rows(op.input);
    const Rows output = site.rows(op.output);
    const auto work = [=](std::int64_t row, std::byte* scratch) {
        rotator.rotate(input.span(row), std::nullopt, rotator.turns(row, scratch), output[row]);
    };
    return {"rope_f32", {each_row(input.count, input.width, work, rotator.table_bytes())}};
}

Launch launch_of(const Site& site, const Store& op) {
    const CacheWriter store(site, op.cache, op.position);
    const Rows input = site.rows(op.input);
    const auto work = [=](std::int64_t row, std::byte*) { store(row, input.span(row)); };
    return {"store_kv", {each_row(input.count, input.width, work)}};
}

Phase rotate_and_store(const Site& site, const Projections& projections, const KvCache& cache,
                       const Rows& rotated_query) {
    const Rotation& rotation = projections.rotation;
    const Rotator rotator(site, rotation);
    const auto query_norm = normaliser_for(site, projections.query_norm, rotation.head_width);
    const auto key_norm = normaliser_for(site, projections.key_norm, rotation.head_width);
    const CacheWriter store_key(site, cache.keys, rotation.position);
    const CacheWriter store_value(site, cache.values, rotation.position);
    const Rows query = site.rows(projections.query);
    const Rows key = site.rows(projections.key);
    const Rows value = site.rows(projections.value);
    const RowPrologue mix_keys(site, std::nullopt, Mixing{projections.key_mixing}, key.width);
    const RowPrologue mix_values(site, std::nullopt, Mixing{projections.value_mixing}, value.width);
    const auto work = [=](std::int64_t row, std::byte* scratch) {
        const auto turns = rotator.turns(row, scratch);
        const std::span stored(reinterpret_cast<float*>(scratch + rotator.table_bytes()), key.width);
        rotator.rotate(query.span(row), query_norm, turns, rotated_query[row]);
        mix_keys(rotated_query.span(row), rotated_query[row]);
        rotator.rotate(key.span(row), key_norm, turns, stored.data());
        mix_keys(stored, stored.data());
        store_key(row, stored);
        mix_values(value.span(row), stored.data());
        store_value(row, stored);
    };
    return each_row(query.count, query.width, work, rotator.table_bytes() + key.width * sizeof(float));
}

Launch launch_of(const Site& site, const RopeStore& op) {
    return {"rope_store_f32",
            {rotate_and_store(site, op.projections, op.cache, site.rows(op.rotated_query))}};
}

} // namespace fuselab::engine::cpu
