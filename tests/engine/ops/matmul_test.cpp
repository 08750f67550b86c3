// Every form of MatMul, for every weight type and number of tokens, against the reference.
#include "engine/formats/quantize.hpp"
#include "tests/engine/harness/backend_test.hpp"
#include "tests/engine/harness/loaded.hpp"

#include <algorithm>
#include <array>

namespace fuselab::engine {
namespace {

constexpr std::array token_counts = {1, 2, 3, 4, 5, 8, 9, 33, 200};

enum class Prologue : std::uint8_t { converted, f32, norm, weighted_norm };
enum class Addend : std::uint8_t { none, bias, residual, in_place };

struct Matrix {
    DataType type = DataType::f32;
    std::int64_t rows = 1;
    Addend addend = Addend::none;
};

struct ExpertUse {
    std::int64_t count = 1;
    std::int64_t chosen = 1;
    bool row_for_each_slot = false; // as the down product reads its input
};

struct Form {
    std::int64_t width = 256;
    std::int64_t tokens = 1;
    std::vector<Matrix> matrices;
    bool gated = false;
    Prologue prologue = Prologue::converted;
    std::optional<ExpertUse> experts;
};

/// Not a power of two, and for the small blocks not a multiple of 256 either.
std::int64_t odd_width(DataType type) {
    return 512 + std::max<std::int64_t>(layout_of(type).block_values, 64);
}

class MatMulOp : public BackendTest {
protected:
    MatMul with_input(Rig& rig, const Form& form, TensorId weights) {
        MatMul op;
        std::int64_t rows = form.tokens;
        if (form.experts) {
            op.experts = rig.choice(form.experts->count, form.experts->chosen, form.tokens);
            rows *= form.experts->row_for_each_slot ? form.experts->chosen : 1;
        }
        const bool normalises = form.prologue == Prologue::norm || form.prologue == Prologue::weighted_norm;
        op.input = rig.floats(form.width, rows, normalises ? 30 : 1);
        const DataType type = backend().operand_type(rig[weights], form.tokens);
        if (form.prologue == Prologue::converted && type != DataType::f32) {
            const TensorId operand = rig.result("operand", form.width, rows, 0, type);
            rig.append(Convert{op.input, operand});
            op.input = operand;
        }
        if (normalises) {
            op.norm = Norm{usual_epsilon};
        }
        if (form.prologue == Prologue::weighted_norm) {
            op.norm->weight = rig.constant(form.width);
        }
        return op;
    }

    static std::optional<TensorId> addend_for(Rig& rig, const Matrix& matrix, std::int64_t rows) {
        switch (matrix.addend) {
        case Addend::bias:
            return rig.constant(matrix.rows);
        case Addend::residual:
            return rig.floats(matrix.rows, rows);
        case Addend::in_place:
            return rig.scratch(matrix.rows, rows);
        case Addend::none:
            break;
        }
        return std::nullopt;
    }

    void check(const Form& form) {
        Rig rig(backend());
        const ExpertUse experts = form.experts.value_or(ExpertUse{});
        const std::int64_t rows = form.tokens * experts.chosen;
        std::vector<Product> products;
        for (const Matrix& matrix : form.matrices) {
            products.push_back({rig.matrix(matrix.type, form.width, matrix.rows, experts.count),
                                addend_for(rig, matrix, rows), rig.result("product", matrix.rows, rows)});
            if (backend().operand_type(rig[products.back().weights], form.tokens) !=
                backend().operand_type(rig[products.front().weights], form.tokens)) {
                return; // no pass makes a group whose members read different types
            }
        }
        MatMul op = with_input(rig, form, products.front().weights);
        op.products = products;
        if (form.gated) {
            op.products = GatedProduct{products[0].weights, products[1].weights, products[0].output};
            products.pop_back();
        }
        rig.append(op);
        for (std::size_t i = 0; i < products.size(); ++i) {
            const bool in_place = form.matrices[i].addend == Addend::in_place;
            in_place ? rig.observe(products[i].output) : rig.output(products[i].output);
        }
        if (form.prologue != Prologue::converted) {
            cuda_may_refuse(prologue_of_a_prompt);
        }
        expect_reference(rig.sample());
    }

    /// Checks `form_for(type)` with each weight type and number of tokens.
    template <class FormFor>
    void sweep(FormFor form_for) {
        for (const std::int64_t tokens : token_counts) {
            for (const DataType type : weight_types) {
                Form form = form_for(type);
                form.width = odd_width(type);
                form.tokens = tokens;
                check(form);
            }
        }
    }
};

TEST_P(MatMulOp, Plain) {
    sweep([](DataType type) { return Form{.matrices = {{type, 128}}}; });
}

TEST_P(MatMulOp, OddRows) {
    sweep([](DataType type) { return Form{.matrices = {{type, 37}}}; });
}

TEST_P(MatMulOp, OneBlockWide) {
    for (const DataType type : weight_types) {
        for (const std::int64_t tokens : {1, 3, 33}) {
            check({std::max<std::int64_t>(layout_of(type).block_values, 64), tokens, {{type, 72}}});
        }
    }
}

TEST_P(MatMulOp, Wide) {
    for (const DataType type : weight_types) {
        for (const std::int64_t tokens : {1, 2, 4, 8, 33}) {
            check({14336, tokens, {{type, 24}}});
            check({14336,
                   tokens,
                   {{type, 24, Addend::residual}},
                   false,
                   tokens == 1 ? Prologue::f32 : Prologue::norm});
        }
        check({9984, 2, {{type, 24, Addend::residual}}, false, Prologue::f32}); // the most that CUDA converts
        check({28672, 1, {{type, 24}}});
        check({28672, 1, {{type, 24}}, false, Prologue::f32});
    }
}

// On a card with 99 KB of shared memory, this leaves room for one slot of weights.
TEST_P(MatMulOp, AsWideAsCudaAllows) {
    check({53'248, 2, {{DataType::q8_0, 20}, {DataType::q8_0, 20}}, true, Prologue::weighted_norm});
}

// More rows than a large GPU has thread blocks in flight.
TEST_P(MatMulOp, Tall) {
    for (const DataType type : weight_types) {
        check({256, 1, {{type, 9001}}});
        check({256, 3, {{type, 2203}}});
        check({256, 20, {{type, 1096}}});
        check({4096, 1, {{type, 300}}});
    }
}

TEST_P(MatMulOp, Bias) {
    sweep([](DataType type) { return Form{.matrices = {{type, 40, Addend::bias}}}; });
}

TEST_P(MatMulOp, Residual) {
    sweep([](DataType type) { return Form{.matrices = {{type, 37, Addend::residual}}}; });
}

TEST_P(MatMulOp, ResidualInPlace) {
    sweep([](DataType type) { return Form{.matrices = {{type, 40, Addend::in_place}}}; });
}

TEST_P(MatMulOp, Gated) {
    sweep([](DataType type) { return Form{.matrices = {{type, 72}, {type, 72}}, .gated = true}; });
}

TEST_P(MatMulOp, GatedConvertsItsResult) {
    for (const std::int64_t tokens : token_counts) {
        for (const std::int64_t hidden : {192, 4480}) {
            for (const std::int64_t experts : {1, 3}) {
                Rig rig(backend());
                const auto stack = [&](std::int64_t width, std::int64_t rows) {
                    return rig.matrix(DataType::q4_0, width, rows, experts);
                };
                GatedProduct gated{stack(64, hidden), stack(64, hidden)};
                Form form{.width = 64, .tokens = tokens};
                form.experts = experts > 1 ? std::optional(ExpertUse{experts, 2}) : std::nullopt;
                MatMul op = with_input(rig, form, gated.gate);
                const std::int64_t rows = experts > 1 ? 2 * tokens : tokens;
                gated.output = rig.result("hidden", hidden, rows, 0, rig[op.input].type);
                op.products = gated;
                rig.append(op);
                const Product down{stack(hidden, 16), {}, rig.result("product", 16, rows)};
                rig.append(
                    MatMul{.input = gated.output, .experts = op.experts, .products = std::vector{down}});
                rig.output(down.output);
                expect_reference(rig.sample());
            }
        }
    }
}

TEST_P(MatMulOp, Group) {
    sweep([](DataType type) {
        return Form{.matrices = {{type, 64, Addend::bias}, {type, 17}, {type, 24, Addend::bias}}};
    });
}

TEST_P(MatMulOp, GroupOfMixedTypes) {
    cuda_may_refuse("on the tensor cores, gate and up must be of one type");
    for (const std::int64_t tokens : token_counts) {
        for (const Prologue prologue : {Prologue::converted, Prologue::weighted_norm}) {
            using enum DataType;
            check({512, tokens, {{q4_k, 96}, {q4_k, 32}, {q6_k, 32}}, false, prologue});
            check({512, tokens, {{q4_0, 33}, {q8_0, 16}, {q5_k, 31}}, false, prologue});
            check({512, tokens, {{q4_k, 40}, {q6_k, 40}}, true, prologue});
            check({768, tokens, {{q2_0, 40}, {q1_0, 17}, {tq1_0, 33}}, false, prologue});
            check({768, tokens, {{iq4_xs, 24}, {q3_k, 24}, {mxfp4, 40}}, false, prologue});
        }
    }
}

// Few rows leave most of a GPU idle, unless its blocks share out the width too.
TEST_P(MatMulOp, PromptsOfEverySizeOnFewRows) {
    using enum DataType;
    for (const std::int64_t tokens : {9, 40, 100, 130}) {
        check({4160, tokens, {{q4_0, 150, Addend::in_place}}});
        check({4096, tokens, {{q2_0, 70}, {q2_0, 70}}, true});
        check({2048, tokens, {{f16, 130, Addend::bias}, {q4_k, 20}}});
    }
    check({2048, 9, {{q4_0, 17'100, Addend::in_place}}}); // a little more than one round of tasks
}

// Then each block of a GPU has many strips, in several batches.
TEST_P(MatMulOp, FewTokensOnManyRows) {
    using enum DataType;
    check({1280, 5, {{q2_0, 8000}, {q2_0, 8000}}, true, Prologue::weighted_norm});
    check({768, 3, {{q4_k, 9000, Addend::bias}, {q8_0, 3000}}, false, Prologue::f32});
    check({128, 2, {{q4_0, 40'000}}});
}

// There a sweep of 2,048 values passes from the end of one strip of rows into the next.
TEST_P(MatMulOp, ManyRowsThatAreNoWholeSweeps) {
    using enum DataType;
    for (const DataType type : {q2_0, pq2_0, q4_0, q6_k}) {
        check({2304, 1, {{type, 4300}}});
    }
    check({2304, 7, {{q1_0, 2200}, {q1_0, 2200}}, true, Prologue::weighted_norm});
    check({2240, 3, {{q4_0, 4300, Addend::in_place}}});
    check({2176, 1, {{q2_0, 4300}}, false, Prologue::f32});
}

TEST_P(MatMulOp, ATokensBitsDoNotDependOnItsCompany) {
    if (!GetParam().runs_every_op) {
        GTEST_SKIP() << "this back end has no product that normalises";
    }
    const auto expect_alike = [&](DataType type, std::int64_t width, std::int64_t rows) {
        const auto first_token_among = [&](std::int64_t tokens) {
            Rig rig(backend());
            const TensorId weights = rig.matrix(type, width, rows);
            const Norm norm{usual_epsilon, rig.constant(width)};
            const TensorId output = rig.result("product", rows, tokens);
            rig.append(MatMul{.input = rig.floats(width, tokens),
                              .norm = norm,
                              .products = std::vector{Product{weights, {}, output}}});
            rig.output(output);
            const Sample sample = rig.sample();
            Values values = Loaded(backend(), sample.graph, sample.data).run(sample.data).at(output);
            values.resize(rows);
            return values;
        };
        const Values alone = first_token_among(1);
        for (const std::int64_t tokens : {2, 4, 7}) {
            EXPECT_EQ(first_token_among(tokens), alone) << name_of(type) << "[" << width << "], " << tokens;
        }
    };
    for (const DataType type : weight_types) {
        expect_alike(type, 6656, 20);
    }
    expect_alike(DataType::q2_0, 2304, 2200);
    expect_alike(DataType::q4_0, 2176, 20);
}

TEST_P(MatMulOp, ConvertsItsInput) {
    sweep([](DataType type) {
        return Form{.matrices = {{type, 37, Addend::in_place}}, .prologue = Prologue::f32};
    });
}

TEST_P(MatMulOp, NormWithoutWeight) {
    sweep([](DataType type) { return Form{.matrices = {{type, 37}}, .prologue = Prologue::norm}; });
}

TEST_P(MatMulOp, NormAndGroup) {
    sweep([](DataType type) {
        return Form{
            .matrices = {{type, 48, Addend::bias}, {type, 16, Addend::bias}, {type, 16, Addend::bias}},
            .prologue = Prologue::weighted_norm};
    });
}

TEST_P(MatMulOp, NormAndGated) {
    sweep([](DataType type) {
        return Form{.matrices = {{type, 37}, {type, 37}}, .gated = true, .prologue = Prologue::weighted_norm};
    });
}

TEST_P(MatMulOp, TheShapesOfALargeDecode) {
    using enum DataType;
    for (const DataType type : {q4_0, q4_k}) {
        check({4096, 1, {{type, 1024}, {type, 256}, {q6_k, 256}}, false, Prologue::weighted_norm});
        check({4096, 1, {{type, 700}, {type, 700}}, true, Prologue::weighted_norm});
        check({14336, 1, {{type, 300, Addend::in_place}}, false, Prologue::f32});
    }
}

TEST_P(MatMulOp, Experts) {
    sweep([](DataType type) { return Form{.matrices = {{type, 24}}, .experts = ExpertUse{5, 2}}; });
}

TEST_P(MatMulOp, ExpertsWithARowForEachSlot) {
    sweep([](DataType type) { return Form{.matrices = {{type, 17}}, .experts = ExpertUse{8, 3, true}}; });
}

TEST_P(MatMulOp, ManyExperts) {
    for (const std::int64_t tokens : {1, 4, 33, 200}) {
        check({256, tokens, {{DataType::q4_k, 40}}, false, Prologue::converted, ExpertUse{128, 8}});
    }
    check(
        {256, 300, {{DataType::q2_0, 20}, {DataType::q2_0, 20}}, true, Prologue::converted, ExpertUse{3, 2}});
}

TEST_P(MatMulOp, ExpertsGated) {
    sweep([](DataType type) {
        return Form{.matrices = {{type, 24}, {type, 24}}, .gated = true, .experts = ExpertUse{5, 2}};
    });
}

TEST_P(MatMulOp, ExpertsNormAndGated) {
    sweep([](DataType type) {
        return Form{.matrices = {{type, 24}, {type, 24}},
                    .gated = true,
                    .prologue = Prologue::weighted_norm,
                    .experts = ExpertUse{5, 2}};
    });
}

TEST_P(MatMulOp, ExpertsConvertTheirInput) {
    sweep([](DataType type) {
        return Form{.matrices = {{type, 24}}, .prologue = Prologue::f32, .experts = ExpertUse{5, 2, true}};
    });
}

TEST_P(MatMulOp, ExpertsInAGroupWithAddends) {
    sweep([](DataType type) {
        return Form{.matrices = {{type, 16, Addend::bias}, {type, 8, Addend::residual}},
                    .experts = ExpertUse{4, 2}};
    });
}

TEST_P(MatMulOp, ZerosGiveZerosAndNoNaN) {
    for (const DataType type : weight_types) {
        Rig rig(backend());
        rig.output(rig.matmul(rig.matrix(type, 256, 16), rig.floats(256, std::vector<float>(256))));
        expect_reference(rig.sample());
    }
}

TEST_P(MatMulOp, ReadsAndAddsTheLastRowThroughViews) {
    for (const DataType type : weight_types) {
        Rig rig(backend());
        const TensorId x = rig.view(rig.scratch(odd_width(type), 7), 6, 1);
        const TensorId product = rig.matmul(rig.matrix(type, odd_width(type), 40), x);
        rig.output(rig.add(product, rig.view(rig.scratch(40, 7), 6, 1)));
        expect_reference(rig.sample());
    }
}

FUSELAB_ON_EVERY_BACKEND(MatMulOp);

} // namespace
} // namespace fuselab::engine
