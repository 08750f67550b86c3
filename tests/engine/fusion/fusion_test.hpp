// Checks a pass on whole graphs: that it fired or refused, and that the fused graph, the unfused graph and
// the reference agree.
#pragma once

#include "engine/fusion/fuse.hpp"
#include "tests/engine/harness/backend_test.hpp"

#include <array>
#include <string_view>

namespace fuselab::engine {

inline constexpr std::array column_counts = {1, 2, 3, 4, 8, 9};

inline constexpr std::string_view read_outside = "an intermediate result is read outside the pattern";
inline constexpr std::string_view reads_elided = "the fused operation would read a result that it elides";

/// The title of each node, in order.
std::vector<std::string> titles_of(const Graph& graph);

class FusionTest : public BackendTest {
protected:
    /// Gives the fused graph; or nothing if the pass was refused, as `leave_out` judges.
    std::optional<Graph> expect_fires(const Sample& sample, std::string_view pass, int times = 1);

    void expect_refusal(const Sample& sample, std::string_view pass, std::string_view reason);
    void expect_no_match(const Sample& sample, std::string_view pass);

    /// Bit for bit if every pass promises so.
    void expect_same_results(const Sample& unfused, const Graph& fused, const Selection& passes);
};

} // namespace fuselab::engine
