#include "engine/formats/quantize.hpp"
#include "tests/engine/backends/cpu/each_instruction_set.hpp"

#include <cmath>

namespace fuselab::engine {
namespace {

class CpuProduct : public EachInstructionSet {};

/// Rows that q8_1 holds exactly, so that a product has no error of its own to hide a wrong bit behind.
TensorId exactly_quantizable(Rig& rig, std::int64_t width, std::int64_t rows) {
    std::vector<float> values(width * rows);
    for (std::size_t i = 0; i < values.size(); ++i) {
        const std::int64_t code = i % 32 == i / 32 % 32 ? 127 : rig.random().below(255) - 127;
        values[i] = std::ldexp(static_cast<float>(code), static_cast<int>(i / 32 % 3));
    }
    return rig.floats(width, values);
}

TEST_P(CpuProduct, EveryTypeAndTileMatchesFloat64) {
    for (const DataType type : weight_types) {
        for (const std::int64_t columns : {1, 2, 3, 4, 7, 8, 9}) {
            Rig rig(*backend);
            const std::int64_t width = is_quantized(type) ? 512 : 77;
            const TensorId weights = rig.matrix(type, width, 37);
            expect_float64(rig, rig.matmul(weights, exactly_quantizable(rig, width, columns)));
        }
    }
}

TEST_P(CpuProduct, TheLargestCodesDoNotOverflow) {
    for (const DataType type : weight_types) {
        // Constant rows take a type's extreme codes.
        std::vector<float> extremes(256, 127);
        extremes.resize(512, -127);
        extremes.resize(768, 127);
        for (std::size_t i = 512; i < extremes.size(); i += 16) {
            extremes[i] = -127;
        }
        Rig rig(*backend);
        const TensorId weights = rig.matrix(type, 256, 3);
        rig.output(rig.matmul(weights, rig.floats(256, extremes)));
        Sample sample = rig.sample();
        sample.data[weights] = quantized(type, extremes);
        EXPECT_EQ(difference(sample.graph, run(*backend, sample), interpret(sample), f32_rounding),
                  std::nullopt);
    }
}

TEST_P(CpuProduct, EachRowMeetsItsExpert) {
    for (const DataType type : {DataType::f16, DataType::q4_0}) {
        for (const std::int64_t input_rows : {20, 40}) {
            Rig rig(*backend);
            const TensorId weights = rig.matrix(type, 96, 45, 4);
            const TensorId input = exactly_quantizable(rig, 96, input_rows);
            expect_float64(rig, rig.matmul(weights, input, rig.choice(3, 2, 20)));
        }
    }
}

TEST_P(CpuProduct, EmbeddingsAreTheFilesValues) {
    for (const DataType type : weight_types) {
        Rig rig(*backend);
        const TensorId table = rig.matrix(type, 512, 37);
        rig.output(rig.embed(table, rig.integers(1, {0, 3, 4, 15, 16, 31, 36})));
        const Sample sample = rig.sample();
        EXPECT_EQ(run(*backend, sample), interpret(sample)) << name_of(type);
    }
}

TEST_P(CpuProduct, ANaNSurvivesQuantizing) {
    Rig rig(*backend);
    std::vector<float> values(64, 1);
    values[5] = std::nanf("");
    const TensorId weights = rig.matrix(DataType::q4_0, 64, 1);
    EXPECT_TRUE(std::isnan(values_from(rig, rig.matmul(weights, rig.floats(64, values))).at(0)));
}

TEST_P(CpuProduct, AgreesWithThePortablePathOnAnyNumberOfThreads) {
    const auto alone = open_cpu_backend({.threads = 1, .instructions = GetParam()});
    const auto portable = open_cpu_backend({.threads = 1, .instructions = InstructionSet::portable});
    for (const DataType type : weight_types) {
        Rig rig(*backend);
        const TensorId weights = rig.matrix(type, 256, 150);
        rig.output(rig.matmul(weights, rig.floats(256, 11)));
        const Sample sample = rig.sample();
        const Outputs outputs = run(*backend, sample);
        EXPECT_EQ(outputs, run(*alone, sample)) << name_of(type);
        EXPECT_EQ(difference(sample.graph, outputs, run(*portable, sample), f32_rounding), std::nullopt);
    }
}

FUSELAB_ON_EACH_INSTRUCTION_SET(CpuProduct);

} // namespace
} // namespace fuselab::engine
