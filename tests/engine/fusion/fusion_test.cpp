#include "tests/engine/fusion/fusion_test.hpp"

#include "engine/graph/describe.hpp"
#include "tests/engine/harness/loaded.hpp"

#include <algorithm>

namespace fuselab::engine {

std::vector<std::string> titles_of(const Graph& graph) {
    std::vector<std::string> titles(graph.nodes.size());
    std::ranges::transform(graph.nodes, titles.begin(), [](const Node& node) { return title_of(node.op); });
    return titles;
}

std::optional<Graph> FusionTest::expect_fires(const Sample& sample, std::string_view pass, int times) {
    const Selection passes = select_passes(pass);
    const Fused fused = fuse(sample.graph, passes, backend());
    const auto refused = std::ranges::find_if(fused.outcomes, [](const Outcome& o) { return !!o.refusal; });
    if (refused != fused.outcomes.end()) {
        leave_out(std::string(pass) + " was refused: " + *refused->refusal);
        return std::nullopt;
    }
    EXPECT_EQ(std::ssize(fused.outcomes), times)
        << pass << " gave " << testing::PrintToString(titles_of(fused.graph));
    expect_reference(sample, "unfused:");
    expect_reference({fused.graph, sample.data}, "fused:");
    expect_same_results(sample, fused.graph, passes);
    return fused.graph;
}

void FusionTest::expect_refusal(const Sample& sample, std::string_view pass, std::string_view reason) {
    const Fused fused = fuse(sample.graph, select_passes(pass), backend());
    ASSERT_EQ(fused.outcomes.size(), 1);
    EXPECT_EQ(fused.outcomes.front().refusal, reason);
    EXPECT_EQ(titles_of(fused.graph), titles_of(sample.graph));
    expect_reference({fused.graph, sample.data});
}

void FusionTest::expect_no_match(const Sample& sample, std::string_view pass) {
    EXPECT_TRUE(fuse(sample.graph, select_passes(pass), backend()).outcomes.empty());
}

void FusionTest::expect_same_results(const Sample& unfused, const Graph& fused, const Selection& passes) {
    if (objection_to(unfused.graph, backend()) && !GetParam().runs_every_op) {
        return;
    }
    const Outputs before = Loaded(backend(), unfused.graph, unfused.data).run(unfused.data);
    const Outputs after = Loaded(backend(), fused, unfused.data).run(unfused.data);
    const bool exact = std::ranges::all_of(passes, &Pass::bit_exact);
    if (const auto fault = difference(fused, after, before, exact ? 0 : tolerance_of(unfused.graph))) {
        ADD_FAILURE() << "fused against unfused" << (exact ? ", which should be bit-exact:" : ":") << *fault;
    }
}

} // namespace fuselab::engine
