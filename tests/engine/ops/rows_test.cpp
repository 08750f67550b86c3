// The operations that work a row or a value at a time, against the reference.
#include "engine/formats/quantize.hpp"
#include "tests/engine/harness/backend_test.hpp"

#include <algorithm>
#include <array>

namespace fuselab::engine {
namespace {

class RowOp : public BackendTest {};

constexpr std::array unary_steps = {
    Step{Function::silu},
    Step{Function::sigmoid},
    Step{Function::gelu},
    Step{Function::softplus},
    Step{Function::sqr},
    Step{.function = Function::scale, .a = -1.5F, .b = 0.25F},
    Step{.function = Function::clamp, .a = -0.5F, .b = 2},
};

TEST_P(RowOp, Embed) {
    for (const DataType type : weight_types) {
        for (const std::int64_t width : {512 + std::max(layout_of(type).block_values, 64L), 4096L}) {
            Rig rig(backend());
            const TensorId table = rig.matrix(type, width, 37);
            rig.output(rig.embed(table, rig.integers(1, {36})));
            rig.output(rig.embed(table, rig.integers(1, {0, 36, 5, 5, 17, 1, 35, 2, 9})));
            expect_reference(rig.sample());
        }
    }
}

TEST_P(RowOp, RmsNorm) {
    for (const std::int64_t width : {1, 7, 64, 576, 4096, 14336}) {
        for (const std::int64_t rows : {1, 9}) {
            Rig rig(backend());
            rig.output(rig.rms_norm(rig.floats(width, rows, 20), usual_epsilon));
            rig.output(rig.rms_norm(rig.floats(width, rows, 0.002F), usual_epsilon)); // where epsilon matters
            rig.observe(rig.rms_norm(rig.scratch(width, rows), usual_epsilon));
            expect_reference(rig.sample());
        }
    }
}

TEST_P(RowOp, RmsNormOfEachHead) {
    for (const std::int64_t head : {64, 128}) {
        for (const std::int64_t rows : {1, 200}) {
            Rig rig(backend());
            const RmsNorm op{.input = rig.floats(7 * head, rows),
                             .span = head,
                             .norm = {usual_epsilon, rig.constant(head)},
                             .output = rig.result("weighted", 7 * head, rows)};
            rig.append(op);
            rig.output(op.output);
            rig.output(rig.rms_norm(op.input, usual_epsilon, head));
            expect_reference(rig.sample());
        }
    }
}

TEST_P(RowOp, EachFunction) {
    for (const Step& step : unary_steps) {
        Rig rig(backend());
        rig.output(rig.apply(rig.floats(577, 3, 3), step));
        rig.output(rig.apply(rig.floats(8, {-200, -90, -20, 0, 19.9F, 20.1F, 90, 200}), step));
        rig.observe(rig.apply(rig.scratch(14336, 9), step));
        expect_reference(rig.sample());
    }
}

TEST_P(RowOp, RepeatedOperands) {
    for (const Function function : {Function::add, Function::mul}) {
        for (const std::int64_t width : {15, 576}) {
            for (const std::int64_t rows : {1, 33}) {
                for (const std::int64_t operand_width : {width, width / 3, std::int64_t{1}}) {
                    Rig rig(backend());
                    const TensorId x = rig.floats(width, rows);
                    rig.output(rig.apply(x, {function, rig.constant(operand_width)}));
                    rig.observe(rig.apply(x, {function, rig.scratch(operand_width, rows)}));
                    expect_reference(rig.sample());
                }
            }
        }
    }
}

TEST_P(RowOp, StridedViews) {
    for (const std::int64_t width : {7, 576}) {
        Rig rig(backend());
        const TensorId rows = rig.scratch(width, 15);
        rig.output(rig.add(rig.view(rows, 1, 5, 3), rig.view(rows, 2, 5, 3)));
        rig.output(rig.mul(rig.view(rows, 3, 5), rig.view(rows, 13, 1)));
        expect_reference(rig.sample());
    }
}

TEST_P(RowOp, Route) {
    for (const auto& [experts, chosen] : {std::pair{4, 4}, {8, 2}, {60, 4}, {128, 8}, {256, 15}, {500, 10}}) {
        for (const std::int64_t tokens : {1, 3, 200}) {
            for (const bool renormalise : {true, false}) {
                Rig rig(backend());
                const Routing routing = rig.route(rig.floats(experts, tokens, 3), chosen, renormalise);
                rig.output(routing.experts);
                rig.output(routing.weights);
                expect_reference(rig.sample());
            }
        }
    }
}

TEST_P(RowOp, RouteTakesTheLowerIndexAmongEquals) {
    Rig rig(backend());
    std::vector<float> logits(128, 500); // too large to exponentiate as they are
    logits[100] = logits[37] = 501;
    const Routing routing = rig.route(rig.floats(128, logits), 4);
    rig.output(routing.experts);
    rig.output(routing.weights);
    expect_reference(rig.sample());
}

TEST_P(RowOp, SumRows) {
    for (const std::int64_t width : {7, 576, 2048}) {
        for (const auto& [each, tokens] : {std::pair{1, 3}, {2, 1}, {8, 1}, {8, 33}, {15, 2}}) {
            Rig rig(backend());
            const SumRows op{.input = rig.floats(width, each * tokens),
                             .weights = rig.floats(1, each * tokens),
                             .addend = rig.scratch(width, tokens),
                             .output = rig.result("weighted", width, tokens)};
            rig.append(op);
            rig.observe(op.output);
            rig.output(rig.sum_rows(op.input, each));
            expect_reference(rig.sample());
        }
    }
}

TEST_P(RowOp, CopyThereAndBack) {
    use_devices(3);
    for (const std::int64_t rows : {1, 200}) {
        Rig rig(backend());
        TensorId x = rig.floats(577, rows);
        for (const int device : {2, 1, 0, 1}) {
            x = rig.add(rig.copy(x, device), rig.constant(577, device));
        }
        rig.output(x);
        expect_reference(rig.sample());
    }
}

// Each round reuses the memory of the one before, so a device that runs ahead of a copy spoils it.
TEST_P(RowOp, AllReduceRounds) {
    for (const int devices : {2, 4}) {
        use_devices(devices);
        for (const std::int64_t rows : {1, 33}) {
            Rig rig(backend());
            std::vector<TensorId> parts(devices);
            for (int device = 0; device < devices; ++device) {
                parts[device] = rig.scratch(577, rows, device);
            }
            for (int round = 0; round < 4; ++round) {
                const std::vector<TensorId> before = parts;
                for (int device = 0; device < devices; ++device) {
                    parts[device] = rig.mul(rig.all_reduce(before, device), rig.constant(577, device));
                }
            }
            for (const TensorId part : parts) {
                rig.output(part);
            }
            expect_reference(rig.sample());
        }
    }
}

FUSELAB_ON_EVERY_BACKEND(RowOp);

} // namespace
} // namespace fuselab::engine
