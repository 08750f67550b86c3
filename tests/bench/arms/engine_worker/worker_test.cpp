#include "bench/arms/workers/engine/tasks.hpp"
#include "bench/arms/workers/engine/worker.hpp"
#include "engine/synthetic/synthetic.hpp"
#include "tests/engine/support/scratch_folder.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>

namespace fuselab::bench {
namespace {

using Json = nlohmann::json;

constexpr std::int64_t vocabulary = 1024;

class EngineWorkerTest : public testing::Test {
protected:
    EngineWorkerTest() { engine::write_synthetic_model({}, folder / "model.gguf"); }

    Json ask(const Json& request) { return Json::parse(worker.answer(request.dump())); }

    Json load(const Json& settings = Json::object()) {
        Json request = {
            {"op", "load"}, {"model", folder / "model.gguf"}, {"context", 64}, {"devices", "CPU"}};
        request.update(settings);
        return ask(request);
    }

    std::vector<float> logits(Json request) {
        request.update({{"op", "logits"}, {"file", folder / "logits"}});
        std::vector<float> values(ask(request).at("rows").get<std::size_t>() * vocabulary);
        EXPECT_EQ(std::filesystem::file_size(folder / "logits"), values.size() * sizeof(float));
        std::ifstream(folder / "logits", std::ios::binary)
            .read(reinterpret_cast<char*>(values.data()), std::ssize(values) * 4);
        return values;
    }

    static void expect_failure(const Json& reply, const std::string& kind, const std::string& words) {
        EXPECT_EQ(reply.value("error", ""), kind) << reply;
        EXPECT_THAT(reply.value("message", ""), testing::HasSubstr(words));
    }

    engine::ScratchFolder folder;
    EngineWorker worker{{.fusions = "none"}};
};

// The first outputs of splitmix64 from states 0 and 1234567, as published with the generator.
TEST(SeededTokens, FollowTheProtocol) {
    EXPECT_EQ(seeded_tokens(0, 0, 1, 128256).front(), 0xE220A8397B1DCDAFULL % 128256);
    EXPECT_EQ(seeded_tokens(0, 1234566, 2, 128256).back(), 6457827717110365317ULL % 128256);
    EXPECT_EQ(seeded_tokens(3, 5, 1, 128256), seeded_tokens(0, (3LL << 32) + 5, 1, 128256));
}

TEST_F(EngineWorkerTest, SaysWhereTheWeightsAre) {
    const Json reply =
        load({{"logical_devices", 3}, {"devices", "CPU2/CPU1/CPU0"}, {"tensor_split", "1/0/1"}});
    EXPECT_EQ(reply["devices"], "CPU2/CPU0");
    EXPECT_EQ(reply["vocab"], vocabulary);
    EXPECT_GT(reply["memory_bytes"], reply["weight_bytes"]);
    EXPECT_FALSE(reply.contains("gpu"));
}

TEST_F(EngineWorkerTest, DraftsChangeNoTokenUnlessTheirAcceptanceIsForced) {
    expect_failure(load({{"speculation", "mtp:3"}}), "unsupported", "MTP block");
    engine::write_synthetic_model(engine::parse_synthetic_name("synth:tiny-hybrid:q4_0"),
                                  folder / "model.gguf");
    expect_failure(load({{"speculation", "ngram"}}), "unsupported", "no speculation 'ngram'");
    Json request = {{"op", "generate"}, {"prompt", {1, 2, 3}}, {"tokens", 41}};
    load();
    const Json plain = ask(request);
    load({{"speculation", "mtp:4:75%"}, {"server_slots", 1}});
    EXPECT_EQ(ask(request)["tokens"], plain["tokens"]);
    request["force"] = true;
    const Json forced = ask(request);
    EXPECT_EQ(forced["tokens"].size(), 41);
    // Nine rounds of four drafts give four tokens each. The tenth has room for three drafts.
    // pass.
    EXPECT_EQ(forced["drafted"], 39);
    EXPECT_EQ(forced["accepted"], 29);
}

TEST_F(EngineWorkerTest, EachPassOfAHybridStartsFromTheSameState) {
    engine::write_synthetic_model(engine::parse_synthetic_name("synth:tiny-hybrid:q4_0"),
                                  folder / "model.gguf");
    load();
    const auto slice = [&](int position) {
        return ask({{"op", "time"}, {"generate", 4}, {"position", position}, {"seed", 1}}).at("sample");
    };
    const std::vector first = {slice(20), slice(24)};
    EXPECT_EQ(slice(20), first[0]);
    EXPECT_EQ(slice(24), first[1]);
}

TEST_F(EngineWorkerTest, CountsOnlyTheTimedWork) {
    load();
    const int norms_a_token = 2 * 4 + 1;
    for (const int position : {20, 3}) {
        EXPECT_GT(ask({{"op", "time"}, {"generate", 5}, {"position", position}, {"seed", 1}})["seconds"],
                  0.0);
    }
    ask({{"op", "generate"}, {"prompt", {1, 2}}, {"tokens", 3}});
    const Json launches = ask({{"op", "census"}})["launches"];
    int norms = 0;
    for (const auto& [kernel, count] : launches.items()) {
        norms += kernel.starts_with("rms_norm_f32") ? count.get<int>() : 0;
    }
    EXPECT_EQ(norms, 10 * norms_a_token);
    EXPECT_EQ(ask({{"op", "census"}})["launches"], Json::object());
}

TEST_F(EngineWorkerTest, GeneratesTheTokensWithTheLargestLogits) {
    load();
    Tokens tokens = {5, 900, 17};
    const Tokens generated = ask({{"op", "generate"}, {"prompt", tokens}, {"tokens", 6}})["tokens"];
    ASSERT_EQ(generated.size(), 6);
    const std::vector<float> rows =
        logits({{"prefix", {5, 900}}, {"tokens", {17, generated[0], generated[1]}}});
    for (std::int64_t i = 0; i < 3; ++i) {
        const auto row = std::span(rows).subspan(i * vocabulary, vocabulary);
        EXPECT_EQ(std::ranges::max_element(row) - row.begin(), generated[i]);
    }
}

TEST_F(EngineWorkerTest, WritesOnlyTheLastRowsAskedFor) {
    load({{"ubatch", 2}});
    const Json tokens = {1, 2, 3, 4, 5, 6, 7};
    const std::vector<float> all = logits({{"tokens", tokens}, {"batch", 3}});
    ASSERT_EQ(all.size(), 7 * vocabulary);
    EXPECT_EQ(logits({{"tokens", tokens}, {"batch", 3}, {"last", 3}}),
              std::vector(all.end() - 3 * vocabulary, all.end()));
}

TEST_F(EngineWorkerTest, RefusesSettingsThatItCannotHonour) {
    expect_failure(load({{"flash_attention", false}}), "unsupported", "always fused");
    expect_failure(load({{"split_mode", "row"}}), "unsupported", "tensor");
    expect_failure(load({{"cache_type_k", "q8_0"}}), "unsupported", "one type");
    expect_failure(load({{"cache_type_k", "iq4_nl"}, {"cache_type_v", "iq4_nl"}}), "unsupported", "iq4_nl");
    expect_failure(load({{"devices", "CUDA99"}}), "unsupported", "CUDA99");
    expect_failure(load({{"memory_cap", 4096}}), "out_of_memory", "CPU has no room for its weights");
}

TEST_F(EngineWorkerTest, AnswersBadRequestsAndGoesOn) {
    expect_failure(Json::parse(worker.answer("{\"op\":\xff")), "bad_input", "parse error");
    expect_failure(ask({{"op", "time"}, {"prompt", 1}}), "bad_input", "no model is loaded");
    expect_failure(load({{"model", folder / "absent.gguf"}}), "bad_input", "absent.gguf");
    expect_failure(load({{"ubatch", 0}}), "bad_input", "ubatch cannot be 0");
    expect_failure(load({{"threads", "many"}}), "bad_input", "threads cannot be a string");
    EXPECT_EQ(load()["ok"], true);
    expect_failure(ask({{"op", "time"}, {"prompt", 60}, {"position", 5}}), "bad_input", "a context of 64");
    expect_failure(ask({{"op", "generate"}, {"prompt", {1024}}, {"tokens", 1}}), "bad_input", "token 1024");
    expect_failure(ask({{"op", "embed"}}), "unsupported", "embed");
    EXPECT_THAT(ask({{"op", "logits"}, {"tokens", {1}}, {"file", folder / "no/such"}}).value("error", ""),
                testing::HasSubstr("cannot write logits"));
    EXPECT_TRUE(ask({{"op", "time"}, {"prompt", 59}, {"position", 5}}).contains("seconds"));
}

} // namespace
} // namespace fuselab::bench
