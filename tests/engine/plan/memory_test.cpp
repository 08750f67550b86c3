// The graph's validation, the planner, and the verifier that checks the planner.
#include "engine/base/error.hpp"
#include "engine/fusion/fuse.hpp"
#include "engine/graph/validate.hpp"
#include "engine/plan/memory_plan.hpp"
#include "engine/plan/verifier.hpp"
#include "engine/runtime/hardware.hpp"
#include "tests/engine/harness/rig.hpp"

#include <gmock/gmock.h>

namespace fuselab::engine {
namespace {

template <class Call>
void expect_error(const Call& call, const std::string& words) {
    EXPECT_THAT(call, testing::ThrowsMessage<Error>(testing::HasSubstr(words)));
}

class Memory : public testing::Test {
protected:
    static constexpr std::size_t slot_bytes = 1U << 17U;

    /// Each tensor far from every other, for a test to spoil.
    Addresses apart(const Graph& graph) {
        block_ = cpu.allocate(0, slot_bytes * (graph.tensors.size() + 1));
        Addresses addresses{.workspaces = {block_.get(), block_.get()}};
        for (const Tensor& tensor : graph.tensors) {
            std::byte* own = block_.get() + slot_bytes * (addresses.tensors.size() + 1);
            addresses.tensors.push_back(tensor.view ? addresses[tensor.view->source] : own);
        }
        return addresses;
    }

    /// Verifies the graph with `moved` at `offset` bytes into `onto`.
    auto verifying(const Graph& graph, TensorId moved, TensorId onto, std::size_t offset = 0) {
        return [=, this] {
            Addresses addresses = apart(graph);
            addresses.tensors[index_of(moved)] = addresses[onto] + offset;
            verify_addresses(graph, addresses, cpu);
        };
    }

    Hardware hardware = open_hardware({.devices = "CPU", .logical_devices = 2, .threads = 1});
    Backend& cpu = *hardware.backend;
    Rig rig{cpu};

private:
    Buffer block_;
};

TEST_F(Memory, ALongRunNeedsNoMoreThanItsInputItsOutputAndOneValue) {
    TensorId x = rig.floats(1024, 4);
    for (int i = 0; i < 20; ++i) {
        x = rig.silu(rig.weighted_norm(x));
    }
    rig.output(x);
    EXPECT_THAT(plan_memory(rig.finish(), cpu).arena_bytes, testing::ElementsAre(3 * 4 * 4096, 0));
}

TEST_F(Memory, AViewKeepsItsSourceAlive) {
    const TensorId source = rig.scratch(64, 2);
    const TensorId over = rig.silu(source);
    rig.output(rig.add(over, rig.view(source, 0, 1)));
    const Graph graph = rig.finish();
    const MemoryPlan plan = plan_memory(graph, cpu);
    EXPECT_NE(plan.offsets[index_of(over)], plan.offsets[index_of(source)]);
    expect_error(verifying(graph, over, source), "has been overwritten");
}

TEST_F(Memory, TheVerifierTakesAnExactAliasAndRejectsAPartialOneOrTheWeight) {
    const TensorId a = rig.scratch(1024, 5);
    const TensorId sum = rig.add(a, rig.scratch(1024, 5));
    const TensorId weight = rig.constant(1024);
    const TensorId norm = rig.mul(rig.rms_norm(sum, usual_epsilon), weight);
    rig.observe(rig.add(norm, sum));
    const Graph graph = fuse(rig.finish(), select_passes("add_rms_norm"), cpu).graph;

    EXPECT_NO_THROW(verifying(graph, sum, a)());
    EXPECT_NO_THROW(verifying(graph, norm, a)());
    expect_error(verifying(graph, sum, a, 4096), "overlap in part");
    expect_error(verifying(graph, norm, sum), "has been overwritten");
    expect_error(verifying(graph, weight, norm, 4096), "may not share memory");
    expect_error(verifying(graph, sum, sum, 4), "no aligned address");
}

TEST_F(Memory, TheVerifierRejectsALargerOutputAtItsInputsAddress) {
    const TensorId x = rig.scratch(64, 1);
    const TensorId product = rig.matmul(rig.matrix(DataType::f32, 64, 256), x);
    const TensorId bias = rig.scratch(64, 1);
    const TensorId sum = rig.add(product, bias);
    rig.observe(sum);
    const Graph graph = rig.finish();
    expect_error(verifying(graph, product, x), "may not share memory");
    expect_error(verifying(graph, sum, bias), "overlap in part");
}

TEST_F(Memory, TheVerifierRejectsAnAliasOfATensorReadInTwoRoles) {
    const TensorId x = rig.scratch(64, 1);
    const TensorId square = rig.mul(x, x);
    rig.observe(square);
    expect_error(verifying(rig.finish(), square, x), "may not share memory");
}

TEST_F(Memory, TheVerifierKeepsOutputsToTheEnd) {
    const TensorId early = rig.output(rig.silu(rig.floats(64, 1)));
    const TensorId late = rig.scratch(64, 1);
    rig.observe(late);
    expect_error(verifying(rig.finish(), late, early), "which must last");
}

TEST_F(Memory, ValidationNamesTheNodeAndTheRule) {
    const TensorId x = rig.scratch(64, 1);
    rig.output(rig.silu(x));
    const Graph graph = Rig(rig).finish();

    Graph reordered = graph;
    std::swap(reordered.nodes[0], reordered.nodes[1]);
    expect_error([&] { validate(reordered); },
                 "Elementwise{silu} of f32[64 x 1] -> f32[64 x 1]: 'values' is read");
    Graph repeated = graph;
    repeated.nodes.push_back(graph.nodes.back());
    expect_error([&] { validate(repeated); }, "already has a value");

    const auto finishing = [&](auto add_fault) {
        return [&, add_fault] {
            Rig copy = rig;
            copy.output(add_fault(copy));
            copy.finish();
        };
    };
    expect_error(finishing([&](Rig& r) { return r.add(x, r.floats(64, 1, 1, 1)); }), "on another device");
    expect_error(finishing([&](Rig& r) { return r.add(x, r.floats(48, 1)); }), "cannot be repeated");
    expect_error(finishing([&](Rig& r) { return r.silu(r.view(x, 1, 1)); }), "leaves its source");
    expect_error(finishing([&](Rig& r) { return r.matmul(r.matrix(DataType::f32, 32, 8), x); }),
                 "not as wide");
}

} // namespace
} // namespace fuselab::engine
