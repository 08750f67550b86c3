// Whole models: against the float64 reference, against the CPU back end, fused against unfused, and split
// against whole.
#include "engine/formats/quantize.hpp"
#include "tests/engine/harness/reference.hpp"
#include "tests/engine/runtime/model_test.hpp"

#include <fmt/format.h>

namespace fuselab::engine {
namespace {

using enum SyntheticArchitecture;

constexpr std::int64_t prompt_length = 19;
const std::vector<Token> all_tokens = some_tokens(prompt_length + 5);
const Settings usual{.layout = {.context = 32}, .micro_batch = 16};

std::vector<std::pair<std::string, SyntheticModel>> each_architecture(DataType type) {
    return {{"llama", small_model(llama, type)},
            {"qwen2", small_model(qwen2, type)},
            {"qwen3", small_model(qwen3, type)},
            {"qwen3moe", small_model(qwen3moe, type, true)},
            {"qwen35", small_model(qwen35, type)},
            {"qwen35moe", small_model(qwen35moe, type, true)},
            {"llama with experts", small_model(llama, type, true)}};
}

double tolerance_for(DataType type) {
    return is_quantized(type) ? tolerance::quantized_model : tolerance::float_model;
}

/// Of an unsplit model, all the tokens in one unfused graph.
Values reference_logits(const Session& session) {
    const Model& model = session.model();
    const Forward forward =
        build_forward(model, {std::ssize(all_tokens), Logits::all}, *session.hardware().backend);
    Data data = {{forward.ports.tokens, to_bytes(all_tokens)},
                 {forward.ports.positions.front(), to_bytes(std::vector{0})}};
    for (const WeightSource& source : model.residents.sources()) {
        data[source.id] = source.gathered();
    }
    for (const TensorId slots : forward.ports.slots) {
        data[slots] = to_bytes(std::vector{-1, 0});
    }
    return interpret({forward.graph, data}).at(*forward.ports.logits);
}

Settings with_fusions(std::string fusions) {
    Settings settings = usual;
    settings.fusions = std::move(fusions);
    return settings;
}

class ModelLogits : public ModelTest {};

TEST_P(ModelLogits, EachArchitectureAgreesWithTheReference) {
    for (const DataType type : {DataType::f32, DataType::q4_0}) {
        for (const auto& [name, model] : each_architecture(type)) {
            make(model);
            Values expected;
            for (const char* fusions : {"none", "all"}) {
                SCOPED_TRACE(fmt::format("{} in {} with {}", name, name_of(type), fusions));
                if (!lacks(usual)) {
                    Session session = open(with_fusions(fusions));
                    expected = expected.empty() ? reference_logits(session) : expected;
                    expect_same_logits(logits_of(session, all_tokens, prompt_length), expected,
                                       session.model(), tolerance_for(type));
                }
            }
        }
    }
}

TEST_P(ModelLogits, EachWeightTypeAgreesWithTheUnfusedCpu) {
    for (const DataType type : weight_types) {
        SCOPED_TRACE(name_of(type));
        SyntheticModel model = small_model(llama, type);
        model.shape.tied_embeddings = true;
        model.shape.head_width = 128;
        model.shape.kv_heads = 2;
        make(model);
        if (!lacks(usual)) {
            Session cpu(path(), with_fusions("none"), open_hardware({.devices = "CPU", .threads = 2}));
            Session session = open(usual);
            expect_same_logits(logits_of(session, all_tokens, prompt_length),
                               logits_of(cpu, all_tokens, prompt_length), cpu.model(), tolerance_for(type));
        }
    }
}

TEST_P(ModelLogits, AQ8CacheStaysCloseAndAQ4CacheIsCoarser) {
    make(small_model(llama, DataType::f32));
    Settings settings = usual;
    settings.layout.cache_type = DataType::q8_0;
    if (lacks(settings)) {
        GTEST_SKIP() << "the back end has no quantized cache";
    }
    Session exact = open(usual);
    const Values expected = logits_of(exact, all_tokens, prompt_length);
    Session q8 = open(settings);
    expect_same_logits(logits_of(q8, all_tokens, prompt_length), expected, q8.model(),
                       tolerance::quantized_model);
    settings.layout.cache_type = DataType::q4_0;
    Session q4 = open(settings);
    const Values coarse = logits_of(q4, all_tokens, prompt_length);
    EXPECT_NE(difference(coarse, expected, 300, tolerance::float_model), std::nullopt);
    EXPECT_EQ(difference(coarse, expected, 300, 0.2), std::nullopt);
}

TEST_P(ModelLogits, EachPassAloneAndEachLeftOut) {
    make(small_model(qwen35moe, DataType::q4_0, true));
    if (lacks(usual)) {
        make(small_model(llama, DataType::q4_0));
    }
    const std::vector<Token> few = some_tokens(8);
    Session unfused = open(with_fusions("none"));
    const Values expected = logits_of(unfused, few, 5);
    for (const Pass* pass : all_passes()) {
        for (const std::string& fusions : {std::string(pass->name), fmt::format("all,-{}", pass->name)}) {
            SCOPED_TRACE(fusions);
            Session session = open(with_fusions(fusions));
            const bool exact = pass->bit_exact && fusions == pass->name;
            expect_same_logits(logits_of(session, few, 5), expected, session.model(),
                               exact ? 0 : tolerance::quantized_model);
        }
    }
}

TEST_P(ModelLogits, TheMicroBatchDoesNotMatter) {
    make(small_model(qwen2, DataType::q8_0));
    Session decoding = open(usual);
    const Values expected = logits_of(decoding, all_tokens, 0);
    const Values last(expected.end() - 300, expected.end());
    for (const std::int64_t micro_batch : {1, 2, 3, 4, 8, 9, 23, 512}) {
        SCOPED_TRACE(micro_batch);
        Session session = open({.layout = usual.layout, .micro_batch = micro_batch});
        const std::span<const float> row = session.prefill(all_tokens);
        expect_same_logits({row.begin(), row.end()}, last, session.model(), tolerance::quantized_model);
        expect_same_logits(logits_of(session, all_tokens, prompt_length), expected, session.model(),
                           tolerance::quantized_model);
    }
}

TEST_P(ModelLogits, EverySplitGivesTheUnsplitLogits) {
    const std::vector<std::pair<std::string, SyntheticModel>> models = {
        {"qwen2 in f32", small_model(qwen2, DataType::f32)},
        {"qwen3moe in f32", small_model(qwen3moe, DataType::f32, true)},
        {"qwen35 in f32", small_model(qwen35, DataType::f32)},
        {"qwen35moe in q4_0", small_model(qwen35moe, DataType::q4_0, true)},
        {"llama in q4_0", small_model(llama, DataType::q4_0)},
        {"qwen3 in q4_k", small_model(qwen3, DataType::q4_k)}};
    const std::vector<Token> few = some_tokens(13);
    for (const auto& [name, model] : models) {
        make(model);
        if (lacks(usual)) {
            continue;
        }
        Session whole = open(usual);
        const Values expected = logits_of(whole, few, 10);
        for (const char* mode : {"layer", "tensor"}) {
            for (const char* shares : {"1/1", "1/1/1", "1/1/1/0.05", "0/1/3", "1/0/1/1/5"}) {
                SCOPED_TRACE(fmt::format("{}, split by {} {}", name, mode, shares));
                Settings settings = usual;
                settings.layout.split = {parse_split_mode(mode), parse_shares(shares)};
                Session session = open(settings, static_cast<int>(settings.layout.split.shares.size()));
                const bool same_arithmetic = settings.layout.split.mode == SplitMode::layer;
                const double allowed = tolerance_for(same_arithmetic ? DataType::f32 : model.weights.type);
                expect_same_logits(logits_of(session, few, 10), expected, session.model(), allowed);

                session.rewind(0);
                const std::span<const float> row = session.prefill(few);
                expect_same_logits({row.begin(), row.end()}, {expected.end() - 300, expected.end()},
                                   session.model(), tolerance_for(model.weights.type));
            }
        }
    }
}

TEST_P(ModelLogits, CopiesStagedThroughTheHostChangeNoBit) {
    if (GetParam().devices != "CUDA") {
        GTEST_SKIP() << "only CUDA stages copies";
    }
    make(small_model(llama, DataType::q4_0));
    HardwareRequest staging = GetParam().request(3);
    staging.peer_copies = false;
    for (const SplitMode mode : {SplitMode::layer, SplitMode::tensor}) {
        Settings settings = usual;
        settings.layout.split.mode = mode;
        Session direct = open(settings, 3);
        Session staged(path(), settings, open_hardware(staging));
        expect_same_logits(logits_of(staged, all_tokens, prompt_length),
                           logits_of(direct, all_tokens, prompt_length), direct.model(), 0);
    }
}

FUSELAB_ON_EVERY_BACKEND(ModelLogits);

} // namespace
} // namespace fuselab::engine
