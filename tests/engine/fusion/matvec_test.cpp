#include "tests/engine/fusion/fusion_test.hpp"
#include "tests/engine/harness/loaded.hpp"
#include "tests/engine/harness/reference.hpp"

#include <gmock/gmock.h>

#include <algorithm>

namespace fuselab::engine {
namespace {

using enum DataType;
using testing::ElementsAre;

constexpr std::int64_t input_width = 256;

std::int64_t count_of(const Graph& graph, const std::string& title) {
    return std::ranges::count(titles_of(graph), title);
}

TensorId gated(Rig& rig, DataType type, TensorId x, std::int64_t experts = 1,
               std::optional<TensorId> choice = {}) {
    const TensorId gate = rig.matmul(rig.matrix(type, input_width, 64, experts), x, choice);
    const TensorId up = rig.matmul(rig.matrix(type, input_width, 64, experts), x, choice);
    return rig.mul(rig.silu(gate), up);
}

class MatVecFusion : public FusionTest {
protected:
    /// Calls `check(rig, type, x)` for three kinds of weight and each number of columns.
    template <class Check>
    void sweep(Check check) {
        for (const DataType type : {f32, q4_0, q4_k}) {
            for (const std::int64_t columns : column_counts) {
                Rig rig(backend());
                check(rig, type, rig.floats(input_width, columns));
            }
        }
    }
};

TEST_P(MatVecFusion, TwoProductsQuantizeOnce) {
    for (const std::int64_t columns : column_counts) {
        Rig rig(backend());
        const TensorId x = rig.floats(input_width, columns);
        rig.output(rig.matmul(rig.matrix(q4_0, input_width, 40), x));
        rig.output(rig.matmul(rig.matrix(q8_0, input_width, 24), x));
        if (const auto fused = expect_fires(rig.sample(), "shared_quantize")) {
            EXPECT_THAT(titles_of(*fused), ElementsAre("Convert", "MatMul", "MatMul"));
        }
    }
}

TEST_P(MatVecFusion, TheNextEvaluationQuantizesAfresh) {
    Rig rig(backend());
    const TensorId x = rig.floats(input_width, 1);
    rig.output(rig.matmul(rig.matrix(q4_0, input_width, 40), x));
    rig.output(rig.matmul(rig.matrix(q4_0, input_width, 40), x));
    Sample sample = rig.sample();
    const Graph fused = expect_fires(sample, "shared_quantize").value();

    Loaded loaded(backend(), fused, sample.data);
    loaded.run(sample.data);
    sample.data[x] = to_bytes(Random(7).values(input_width));
    EXPECT_EQ(difference(fused, loaded.run(sample.data), interpret(sample), tolerance::quantized),
              std::nullopt);
}

TEST_P(MatVecFusion, DifferentRowsOfOneTensorAreDifferentActivations) {
    Rig rig(backend());
    const TensorId x = rig.scratch(input_width, 2);
    rig.output(rig.matmul(rig.matrix(q4_0, input_width, 40), rig.view(x, 0, 1)));
    rig.output(rig.matmul(rig.matrix(q4_0, input_width, 40), rig.view(x, 1, 1)));
    expect_no_match(rig.sample(), "shared_quantize,gemv_group");
}

TEST_P(MatVecFusion, Glu) {
    sweep([&](Rig& rig, DataType type, TensorId x) {
        rig.output(gated(rig, type, x));
        if (const auto fused = expect_fires(rig.sample(), "glu")) {
            EXPECT_EQ(titles_of(*fused).back(), "MatMul{gated}");
            EXPECT_EQ(std::ssize(fused->nodes) - count_of(*fused, "Convert"), 1);
            EXPECT_LE(count_of(*fused, "Convert"), 1);
        }
    });
}

TEST_P(MatVecFusion, GluOfExperts) {
    sweep([&](Rig& rig, DataType type, TensorId x) {
        rig.output(gated(rig, type, x, 4, rig.choice(4, 2, rig[x].rows)));
        expect_fires(rig.sample(), "glu");
    });
}

TEST_P(MatVecFusion, GluWithTheUpProductFirst) {
    Rig rig(backend());
    const TensorId x = rig.floats(input_width, 1);
    const TensorId up = rig.matmul(rig.matrix(q4_0, input_width, 64), x);
    rig.output(rig.mul(up, rig.silu(rig.matmul(rig.matrix(q4_0, input_width, 64), x))));
    expect_fires(rig.sample(), "glu");
}

TEST_P(MatVecFusion, GluKeepsAGateThatIsWanted) {
    Rig rig(backend());
    const TensorId x = rig.floats(input_width, 1);
    const TensorId gate = rig.output(rig.matmul(rig.matrix(q4_0, input_width, 64), x));
    rig.output(rig.mul(rig.silu(gate), rig.matmul(rig.matrix(q4_0, input_width, 64), x)));
    expect_refusal(rig.sample(), "glu", read_outside);
}

TEST_P(MatVecFusion, GluNeedsOneActivation) {
    Rig rig(backend());
    const TensorId weights = rig.matrix(q4_0, input_width, 64);
    const TensorId gate = rig.matmul(weights, rig.floats(input_width, 1));
    rig.output(rig.mul(rig.silu(gate), rig.matmul(weights, rig.floats(input_width, 1))));
    expect_no_match(rig.sample(), "glu");
}

TEST_P(MatVecFusion, ResidualAndBias) {
    sweep([&](Rig& rig, DataType type, TensorId x) {
        const TensorId weights = rig.matrix(type, input_width, 40);
        rig.output(rig.add(rig.matmul(weights, x), rig.constant(40)));
        const TensorId product = rig.matmul(weights, x);
        rig.output(rig.add(rig.scratch(40, rig[x].rows), product)); // ready only after the product
        if (const auto fused = expect_fires(rig.sample(), "residual", 2)) {
            EXPECT_EQ(count_of(*fused, "MatMul{addend}"), 2);
            EXPECT_EQ(count_of(*fused, "Elementwise{add}"), 0);
        }
    });
}

TEST_P(MatVecFusion, ResidualIsWrittenInPlace) {
    Rig rig(backend());
    const TensorId stream = rig.scratch(40, 1);
    const TensorId sum =
        rig.add(rig.matmul(rig.matrix(q4_0, input_width, 40), rig.floats(input_width, 1)), stream);
    rig.observe(sum);
    const Sample sample = rig.sample();
    if (const auto fused = expect_fires(sample, "residual")) {
        const Addresses at = Loaded(backend(), *fused, sample.data).addresses();
        EXPECT_EQ(at[sum], at[stream]);
    }
}

TEST_P(MatVecFusion, ResidualThatIsAlsoTheActivation) {
    Rig rig(backend());
    const TensorId x = rig.scratch(input_width, 1);
    rig.observe(rig.add(rig.matmul(rig.matrix(f32, input_width, input_width), x), x));
    expect_fires(rig.sample(), "residual");
}

TEST_P(MatVecFusion, ResidualRefusals) {
    const auto plus = [&](auto addend) {
        Rig rig(backend());
        const TensorId product = rig.matmul(rig.matrix(q4_0, input_width, 40), rig.floats(input_width, 3));
        rig.output(rig.add(product, addend(rig, product)));
        return rig.sample();
    };
    expect_refusal(plus([](Rig&, TensorId product) { return product; }), "residual", reads_elided);
    expect_refusal(plus([](Rig& rig, TensorId) { return rig.view(rig.floats(40, 6), 0, 3, 2); }), "residual",
                   "the addend is not contiguous");
    expect_refusal(plus([](Rig& rig, TensorId) { return rig.constant(1); }), "residual",
                   "the addend has the wrong shape");
}

TEST_P(MatVecFusion, GroupOfMixedTypes) {
    for (const std::int64_t columns : column_counts) {
        Rig rig(backend());
        const TensorId x = rig.floats(input_width, columns);
        for (const DataType type : {q4_k, q4_k, q6_k}) {
            rig.output(rig.matmul(rig.matrix(type, input_width, 32), x));
        }
        if (const auto fused = expect_fires(rig.sample(), "gemv_group")) {
            EXPECT_THAT(titles_of(*fused), ElementsAre("Convert", "MatMul{3 products}"));
        }
    }
}

TEST_P(MatVecFusion, AGroupCannotWaitForAnAddendMadeFromItsOwnResult) {
    Rig rig(backend());
    const TensorId x = rig.floats(input_width, 1);
    const TensorId first = rig.matmul(rig.matrix(q4_0, input_width, 32), x);
    const TensorId second = rig.matmul(rig.matrix(q4_0, input_width, 32), x);
    rig.output(rig.add(second, rig.silu(first)));
    const Sample sample = rig.sample();
    if (const auto grouped = expect_fires(sample, "gemv_group")) {
        expect_refusal({*grouped, sample.data}, "residual",
                       "another node must run between those of the pattern");
    }
}

TEST_P(MatVecFusion, NormGoesIntoEveryReader) {
    cuda_may_refuse(prologue_of_a_prompt);
    sweep([&](Rig& rig, DataType type, TensorId x) {
        const TensorId norm = rig.weighted_norm(x);
        rig.output(rig.matmul(rig.matrix(type, input_width, 40), norm));
        rig.output(rig.matmul(rig.matrix(type, input_width, 24), norm));
        if (const auto fused = expect_fires(rig.sample(), "norm_matvec")) {
            EXPECT_THAT(titles_of(*fused), ElementsAre("MatMul{norm}", "MatMul{norm}"));
        }
    });
}

TEST_P(MatVecFusion, ANormThatIsWantedStaysAndOnlyTheConvertGoesIn) {
    Rig rig(backend());
    const TensorId norm = rig.output(rig.weighted_norm(rig.floats(input_width, 1)));
    rig.output(rig.matmul(rig.matrix(q4_0, input_width, 40), norm));
    if (const auto fused = expect_fires(rig.sample(), "norm_matvec")) {
        EXPECT_THAT(titles_of(*fused), ElementsAre("RmsNorm", "Elementwise{mul}", "MatMul"));
    }
}

TEST_P(MatVecFusion, ANormOfEachHeadIsNoPrologue) {
    Rig rig(backend());
    rig.output(
        rig.matmul(rig.matrix(q4_0, input_width, 40), rig.weighted_norm(rig.floats(input_width, 1), 64)));
    if (const auto fused = expect_fires(rig.sample(), "norm_matvec")) {
        EXPECT_EQ(titles_of(*fused).back(), "MatMul");
    }
}

TEST_P(MatVecFusion, PassesCombineInOneProduct) {
    Rig rig(backend());
    const TensorId x = rig.floats(input_width, 1);
    const TensorId hidden = gated(rig, q4_0, rig.weighted_norm(x));
    rig.output(rig.add(rig.matmul(rig.matrix(q4_0, 64, input_width), hidden), x));
    if (const auto fused = expect_fires(rig.sample(), "all", 4)) {
        EXPECT_THAT(titles_of(*fused), ElementsAre("MatMul{norm, gated}", "MatMul{addend}"));
    }
}

// Which kernel converts the hidden values may depend on how many there are.
TEST_P(MatVecFusion, EveryTokenOfAWideFeedForwardGetsTheBitsThatItWouldAlone) {
    constexpr std::int64_t hidden_width = 10'272;
    const auto repeated = []<class Row>(const Row& row, std::int64_t times) {
        Row rows;
        for (std::int64_t i = 0; i < times; ++i) {
            rows.insert(rows.end(), row.begin(), row.end());
        }
        return rows;
    };
    const auto results_of = [&](std::int64_t tokens) {
        Rig rig(backend());
        const TensorId gate = rig.matrix(q4_0, input_width, hidden_width);
        const TensorId up = rig.matrix(q4_0, input_width, hidden_width);
        const TensorId down = rig.matrix(q4_0, hidden_width, 40);
        const TensorId x = rig.floats(input_width, tokens);
        const TensorId hidden = rig.mul(rig.silu(rig.matmul(gate, x)), rig.matmul(up, x));
        const TensorId y = rig.output(rig.matmul(down, hidden));
        Sample sample = rig.sample();
        sample.data[x] = to_bytes(repeated(Random(7).values(input_width), tokens));
        const Graph fused = fuse(sample.graph, select_passes("all"), backend()).graph;
        if (GetParam().runs_every_op) {
            EXPECT_EQ(fused.nodes.size(), 2) << tokens;
        }
        return Loaded(backend(), fused, sample.data).run(sample.data).at(y);
    };
    const Values alone = results_of(1);
    for (const std::int64_t tokens : {2, 5, 8}) {
        EXPECT_EQ(results_of(tokens), repeated(alone, tokens)) << tokens;
    }
}

FUSELAB_ON_EVERY_BACKEND(MatVecFusion);

} // namespace
} // namespace fuselab::engine
