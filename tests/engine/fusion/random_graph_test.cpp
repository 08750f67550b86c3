// Seeded graphs of the pieces that models are made of, joined at random, so that patterns overlap and their
// intermediate results get readers that no model gives them.
#include "tests/engine/fusion/fusion_test.hpp"
#include "tests/engine/harness/loaded.hpp"
#include "tests/engine/harness/reference.hpp"

#include <fmt/format.h>

#include <set>

namespace fuselab::engine {
namespace {

constexpr std::int64_t pool_width = 64;

class RandomGraph {
public:
    RandomGraph(const Backend& backend, std::uint32_t seed)
        : rig_(backend, seed), rows_(below(2) == 0 ? 1 : 2 + below(3)) {
        keep(rig_.floats(pool_width, rows_));
        keep(rig_.scratch(pool_width, rows_));
        for (std::int64_t pieces = 3 + below(6); pieces > 0; --pieces) {
            add_piece();
        }
        rig_.output(rig_.add(pool_.back(), any()));
        rig_.observe(any());
    }

    Sample sample() { return rig_.sample(); }

    Selection some_passes() {
        Selection passes;
        for (const Pass* pass : all_passes()) {
            if (below(3) > 0) {
                passes.push_back(pass);
            }
        }
        return passes;
    }

private:
    std::int64_t below(std::int64_t bound) { return rig_.random().below(bound); }
    TensorId keep(TensorId x) { return pool_.emplace_back(x); }
    TensorId any() { return pool_[below(std::ssize(pool_))]; }

    TensorId product(TensorId x) {
        return keep(rig_.matmul(
            rig_.matrix(below(3) > 0 ? DataType::q8_0 : DataType::f32, pool_width, pool_width), x));
    }

    void add_piece() {
        const TensorId x = below(3) > 0 ? pool_.back() : any();
        switch (below(13)) {
        case 0:
        case 1:
            keep(rig_.add(x, below(4) > 0 ? any() : rig_.constant(pool_width)));
            break;
        case 2:
            keep(below(2) > 0 ? rig_.silu(x) : rig_.mul(x, any()));
            break;
        case 3:
        case 4:
            keep(rig_.rms_norm(x, usual_epsilon));
            keep(rig_.mul(pool_.back(), rig_.constant(pool_width)));
            break;
        case 5:
            product(x);
            break;
        case 6:
            keep(rig_.silu(product(x)));
            product(x);
            keep(rig_.mul(pool_.end()[-2], pool_.back()));
            break;
        case 7:
            attend(x);
            break;
        case 8:
            mix_experts(x);
            break;
        case 9:
            recur(x);
            break;
        case 10:
            product(keep(rig_.hadamard(keep(rig_.mul(x, rig_.signs(pool_width))), 32)));
            break;
        case 11:
            keep(rig_.mul(x, keep(rig_.sigmoid(any()))));
            break;
        default:
            keep(rig_.all_reduce({x, rig_.silu(rig_.copy(any(), 1))}, 0));
        }
    }

    void attend(TensorId x) {
        const KvCache cache = rig_.full_cache(DataType::f16, pool_width, 8);
        const Rotation rotation = rig_.rotation(rig_.position(3), pool_width);
        const TensorId query = keep(rig_.rope(product(x), rotation));
        rig_.store(keep(rig_.rope(product(x), rotation)), rotation.position, cache.keys);
        rig_.store(any(), rotation.position, cache.values);
        keep(rig_.attention(query, cache, rotation.position, pool_width, 0.125F));
        if (below(2) > 0) {
            keep(rig_.mul(pool_.back(), rig_.sigmoid(x)));
        }
    }

    void mix_experts(TensorId x) {
        const Routing routing = rig_.route(rig_.floats(4, rows_), 2);
        const auto by_expert = [&](TensorId input) {
            return rig_.matmul(rig_.matrix(DataType::q8_0, pool_width, pool_width, 4), input,
                               routing.experts);
        };
        TensorId outputs = by_expert(x);
        if (below(2) > 0) {
            outputs = rig_.silu(outputs);
            outputs = by_expert(rig_.mul(outputs, by_expert(x)));
        }
        const TensorId sum = keep(rig_.sum_rows(rig_.mul(outputs, routing.weights), 2));
        if (below(2) > 0) {
            const TensorId gate = rig_.sigmoid(rig_.floats(1, rows_));
            keep(rig_.add(sum, keep(rig_.mul(any(), gate))));
        }
    }

    void recur(TensorId x) {
        constexpr std::int64_t head = 128;
        const auto project = [&](TensorId input, std::int64_t outputs) {
            return rig_.matmul(rig_.matrix(DataType::f32, rig_[input].width, outputs), input);
        };
        const TensorId slots = rig_.integers(2, {-1, 0});
        const Convolution convolution{rig_.matrix(DataType::f32, 4, 3 * head),
                                      {rig_.recurrent_state(9 * head), slots}};
        const TensorId decay = rig_.apply(rig_.add(project(x, 1), rig_.constant(1)), {Function::softplus});
        const TensorId recalled =
            rig_.delta_net({.input = rig_.silu(rig_.convolve(project(x, 3 * head), convolution)),
                            .decay = rig_.mul(decay, rig_.constant(std::vector{-0.1F})),
                            .strength = rig_.sigmoid(rig_.floats(1, rows_)),
                            .head_width = head,
                            .epsilon = usual_epsilon,
                            .memory = {rig_.recurrent_state(head * head), slots}});
        const TensorId normalised = rig_.weighted_norm(recalled);
        keep(project(rig_.mul(normalised, rig_.silu(project(x, head))), pool_width));
    }

    Rig rig_;
    std::int64_t rows_;
    std::vector<TensorId> pool_; // all of one shape, on device 0
};

class RandomGraphs : public FusionTest {};

TEST_P(RandomGraphs, AnySubsetOfPassesGivesTheUnfusedResult) {
    use_devices(2);
    std::set<const Pass*> fired;
    for (std::uint32_t seed = 0; seed < 300 && !HasFailure(); ++seed) {
        SCOPED_TRACE(fmt::format("seed {}", seed));
        RandomGraph random(backend(), seed);
        const Selection passes = random.some_passes();
        const Sample sample = random.sample();
        const Fused fused = fuse(sample.graph, passes, backend());
        Selection used;
        for (const Outcome& outcome : fused.outcomes) {
            if (!outcome.refusal) {
                used.push_back(outcome.pass);
                fired.insert(outcome.pass);
            }
        }
        // The reference does the same arithmetic on both graphs, so here any difference is the passes' own.
        EXPECT_EQ(difference(fused.graph, interpret({fused.graph, sample.data}), interpret(sample), 0),
                  std::nullopt);
        expect_same_results(sample, fused.graph, used);
    }
    if (GetParam().runs_every_op && !HasFailure()) {
        for (const Pass* pass : all_passes()) {
            EXPECT_EQ(fired.contains(pass), GetParam().can_fire(pass->name)) << pass->name;
        }
    }
}

FUSELAB_ON_EVERY_BACKEND(RandomGraphs);

} // namespace
} // namespace fuselab::engine
