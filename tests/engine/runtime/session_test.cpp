// What a session launches, remembers and refuses.
#include "engine/fusion/fuse.hpp"
#include "engine/runtime/traffic.hpp"
#include "tests/engine/runtime/model_test.hpp"

#include <gmock/gmock.h>

#include <set>

namespace fuselab::engine {
namespace {

using enum SyntheticArchitecture;
using testing::HasSubstr;
using testing::ThrowsMessage;

const Settings roomy{.layout = {.context = 64}, .micro_batch = 16};

std::int64_t launches_of(const LaunchCounts& counts, std::string_view kernel = "") {
    std::int64_t sum = 0;
    for (const auto& [name, count] : counts) {
        sum += name.starts_with(kernel) ? count : 0;
    }
    return sum;
}

std::vector<float> kept(std::span<const float> logits) {
    return {logits.begin(), logits.end()};
}

class SessionTest : public ModelTest {
protected:
    LaunchCounts launches_for(const std::string& fusions, std::int64_t tokens) {
        Session session = open({.layout = roomy.layout, .micro_batch = 16, .fusions = fusions});
        session.prefill(some_tokens(tokens));
        return session.take_launches();
    }
};

TEST_P(SessionTest, AddRmsNormGainsExactlyWhatRmsNormLoses) {
    make(small_model(llama, DataType::q4_0));
    for (const std::int64_t tokens : {1, 16}) {
        const LaunchCounts base = launches_for("rms_norm_mul", tokens);
        const LaunchCounts patch = launches_for("rms_norm_mul,add_rms_norm", tokens);
        EXPECT_EQ(launches_of(base, "rms_norm_f32"), 7);
        EXPECT_EQ(launches_of(base, "add_rms_norm_f32"), 0);
        EXPECT_EQ(launches_of(patch, "rms_norm_f32"), 1);
        EXPECT_EQ(launches_of(patch, "add_rms_norm_f32"), 6);
    }
}

TEST_P(SessionTest, ADenseLayerDecodesInFiveLaunches) {
    if (!GetParam().runs_every_op) {
        GTEST_SKIP() << "the back end lacks some fused forms";
    }
    for (const SyntheticArchitecture architecture : {llama, qwen2, qwen3}) {
        for (const DataType type : {DataType::q4_0, DataType::q4_k}) {
            make(small_model(architecture, type));
            const LaunchCounts launches = launches_for("all", 1);
            const std::int64_t embedding_and_output = 2;
            const std::int64_t outside_layers = launches_of(launches, "fetch_inputs") + embedding_and_output;
            EXPECT_EQ(launches_of(launches), 3 * 5 + outside_layers) << testing::PrintToString(launches);
        }
    }
}

TEST_P(SessionTest, AHybridLayerDecodesInFiveOperations) {
    if (!GetParam().runs_every_op) {
        GTEST_SKIP() << "the back end lacks some fused forms";
    }
    for (const bool experts : {false, true}) {
        make(small_model(experts ? qwen35moe : qwen35, DataType::q4_0, experts));
        Session session = open({.layout = {.context = 8, .cache_type = DataType::q4_0}});
        const std::size_t embedding_and_output = 2;
        EXPECT_EQ(session.decode_graph().nodes.size(), 4 * 5 + embedding_and_output);
    }
}

TEST_P(SessionTest, EachPassFiresByItselfInAShippedModel) {
    if (!GetParam().runs_every_op) {
        GTEST_SKIP() << "the back end lacks some fused forms";
    }
    std::set<std::string_view> fired;
    for (const auto& [name, devices] : {std::pair{"synth:tiny:q4_0", 1},
                                        {"synth:tiny-hybrid-moe:q4_0", 2},
                                        {"synth:tiny-bonsai:q4_0", 1}}) {
        make(parse_synthetic_name(name));
        const Session session = open({.layout = {.context = 8, .split = {SplitMode::tensor}}}, devices);
        const Backend& used = *session.hardware().backend;
        const Graph graph = build_forward(session.model(), {}, used).graph;
        for (const Pass* pass : all_passes()) {
            if (fuse(graph, {pass}, used).graph.nodes.size() < graph.nodes.size()) {
                fired.insert(pass->name);
            }
        }
    }
    for (const Pass* pass : all_passes()) {
        EXPECT_EQ(fired.contains(pass->name), GetParam().can_fire(pass->name)) << pass->name;
    }
}

TEST_P(SessionTest, APromptMayOutgrowThePlan) {
    SyntheticModel model = small_model(llama, DataType::q4_0);
    model.shape.vocabulary = 8192;
    make(model);
    Session session = open(roomy);
    const std::vector<float> before = kept(session.decode(7));
    const std::size_t planned = session.footprint().front().activation_bytes;

    const Values all = logits_of(session, some_tokens(40), 40);
    EXPECT_EQ(all.size(), 40 * 8192);
    EXPECT_GT(session.footprint().front().activation_bytes, planned);
    session.rewind(0);
    EXPECT_EQ(kept(session.decode(7)), before);
}

TEST_P(SessionTest, RewindingForgetsLaterTokens) {
    make(small_model(llama, DataType::q4_0));
    Session session = open(roomy);
    session.fill(some_tokens(20));
    const std::vector<float> first = kept(session.decode(7));
    session.prefill(some_tokens(9));
    EXPECT_NE(kept(session.decode(7)), first);
    session.rewind(20);
    EXPECT_EQ(kept(session.decode(7)), first);
    EXPECT_EQ(session.position(), 21);
}

TEST_P(SessionTest, LaunchesAreCountedOnceThoughProgramsAreDiscarded) {
    SyntheticModel model = small_model(llama, DataType::q4_0);
    model.shape.layers = 1;
    make(model);
    Session session = open({.layout = roomy.layout, .fusions = "none"});
    for (std::int64_t tokens = 1; tokens <= 30; ++tokens) {
        session.rewind(0);
        session.prefill(some_tokens(tokens));
    }
    EXPECT_EQ(launches_of(session.take_launches(), "rms_norm_f32"), 30 * 3);
    EXPECT_THAT(session.take_launches(), testing::IsEmpty());
}

TEST_P(SessionTest, ARefusedCallChangesNothing) {
    make(small_model(llama, DataType::q4_0));
    Session session = open(roomy);
    session.decode(1);
    std::vector<Token> tokens = some_tokens(40);
    tokens.back() = 300;
    EXPECT_THAT([&] { session.prefill(tokens); }, ThrowsMessage<Error>(HasSubstr("token 300 is not in")));
    EXPECT_THAT([&] { session.decode(-1); }, ThrowsMessage<Error>(HasSubstr("token -1 is not in")));
    EXPECT_THAT([&] { session.prefill(some_tokens(64)); },
                ThrowsMessage<Error>(HasSubstr("a context of 64")));
    EXPECT_THAT([&] { session.prefill({}); }, ThrowsMessage<Error>(HasSubstr("no tokens")));
    EXPECT_THAT([&] { session.rewind(2); }, ThrowsMessage<Error>(HasSubstr("from position 1 to 2")));
    EXPECT_EQ(session.position(), 1);
}

TEST_P(SessionTest, APlanThatDoesNotFitNamesTheDeviceTheBufferAndTheBytes) {
    make(small_model(llama, DataType::q4_0));
    const DeviceFootprint second = open(roomy, 2).footprint()[1];
    const auto open_with_cap = [&](std::size_t cap) {
        HardwareRequest request = GetParam().request(2);
        request.memory_caps = {std::size_t{1} << 30U, cap};
        const Session session(path(), roomy, open_hardware(request));
    };
    const auto message = [](const char* buffer, std::size_t needed, std::size_t free) {
        return ThrowsMessage<Error>(AllOf(HasSubstr(std::string("1 has no room for its ") + buffer + ": " +
                                                    std::to_string(needed) + " bytes"),
                                          HasSubstr("needed, " + std::to_string(free) + " bytes")));
    };
    EXPECT_THAT([&] { open_with_cap(1000); }, message("weights", second.weight_bytes, 1000));
    EXPECT_THAT([&] { open_with_cap(second.weight_bytes + 10); },
                message("KV cache", second.cache_bytes, 10));
    EXPECT_THAT([&] { open_with_cap(second.weight_bytes + second.cache_bytes); },
                message("activations", second.activation_bytes, 0));
    EXPECT_NO_THROW(open_with_cap(second.total_bytes()));
}

TEST_P(SessionTest, ATokenReadsEveryWeightButTheTableAndTheExpertsNotChosen) {
    make(small_model(llama, DataType::q8_0, true));
    if (lacks(roomy)) {
        GTEST_SKIP() << "the back end has no experts";
    }
    Session session = open({.layout = roomy.layout, .fusions = "none"});
    const GgufFile file(path());
    const std::size_t frequencies = 32 * sizeof(float);
    std::size_t expected = 3 * 2 * frequencies;
    for (const GgufTensor& tensor : file.tensors()) {
        expected += tensor.name == "token_embd.weight" ? tensor.row_bytes()
                                                       : tensor.bytes() / (tensor.matrices > 1 ? 2 : 1);
    }
    const Traffic traffic = traffic_of(session.decode_graph(), 9);
    EXPECT_EQ(traffic.weight_bytes, expected);
    EXPECT_EQ(traffic.cache_bytes, 3 * 2 * 10 * bytes_of(DataType::f16, 256));
}

FUSELAB_ON_EVERY_BACKEND(SessionTest);

} // namespace
} // namespace fuselab::engine
