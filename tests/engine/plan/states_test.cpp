// The verifier's checks of what a graph does to its caches and recurrences.
#include "engine/base/error.hpp"
#include "engine/plan/verifier.hpp"
#include "engine/runtime/hardware.hpp"
#include "tests/engine/harness/rig.hpp"

#include <gmock/gmock.h>

namespace fuselab::engine {
namespace {

auto fails_with(const char* words) {
    return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
}

TEST(StateVerifier, CatchesAWriteThatIsLostRepeatedLateOrForeign) {
    const Hardware cpu = open_hardware({.devices = "CPU", .threads = 1});
    Rig rig(*cpu.backend);
    const KvCache cache = rig.full_cache(DataType::f16, 64, 4);
    const TensorId history = rig.recurrent_state(3 * 64);
    const TensorId x = rig.convolve(rig.floats(64, 1),
                                    {rig.matrix(DataType::f32, 4, 64), {history, rig.integers(2, {-1, 0})}});
    rig.output(rig.attention(x, cache, rig.position(0), 64, 1));
    const Graph sound = rig.finish();
    const std::vector states = {cache.keys, cache.values, history};
    const auto with_nodes = [&](const std::vector<int>& order) {
        Graph graph{sound.tensors};
        for (const int node : order) {
            graph.nodes.push_back(sound.nodes.at(node));
        }
        return [graph, &states] { verify_states(graph, states); };
    };
    EXPECT_NO_THROW(with_nodes({0, 1, 2, 3})());
    EXPECT_THAT(with_nodes({0, 1, 3}), fails_with("'state' is left behind"));
    EXPECT_THAT(with_nodes({0, 1, 2, 2, 3}), fails_with("'state' is written twice"));
    EXPECT_THAT(with_nodes({0, 2, 3, 1}), fails_with("'values' is read before the new tokens"));
    EXPECT_THAT([&] { verify_states(sound, std::span(states).first(2)); }, fails_with("no part of"));
}

TEST(StateVerifier, SlotsAreDifferentRowsAndOnlyTheFirstMayBeZeros) {
    EXPECT_NO_THROW(verify_slots(std::vector{-1, 2, 0}, 3));
    for (const std::vector<std::int32_t>& slots : {std::vector{1, 1}, {0, 2, 2}, {0, 3}, {0, -1}, {-2, 0}}) {
        EXPECT_THAT([&] { verify_slots(slots, 3); }, fails_with("not different rows"));
    }
}

} // namespace
} // namespace fuselab::engine
