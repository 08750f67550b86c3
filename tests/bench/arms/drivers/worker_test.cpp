#include "bench/arms/drivers/drivers.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// A worker that loads, and then answers one request with this script.
std::unique_ptr<Session> answering(const std::string& script, const Load& load = {}) {
    const std::string loading =
        R"(read -r load; echo '{"ok":true,"devices":["A","B"],"vocab":9}'; read -r request; )";
    std::unique_ptr<Session> session = start_session({.command = {"sh", "-c", loading + script}}, load);
    EXPECT_TRUE(session->loaded());
    return session;
}

Failure failure_of(const std::string& script) {
    return answering(script)->time({}).failure();
}

TEST(Worker, SendsTheSettingsAndSkipsNoise) {
    std::string log;
    const auto session =
        answering(R"(echo "$load$request" >&2; echo 'hi {'; echo '{"log":1}'; echo '{"seconds":2,"x":0}')",
                  {.model = "a \"b\".gguf",
                   .settings = {{"ubatch", std::int64_t{4}}},
                   .context = 48,
                   .on_log = [&](std::string_view text) { log += text; }});
    EXPECT_EQ(find<std::string>(*session->loaded(), "devices"), "A/B");
    EXPECT_EQ(*session->time({{.generate = 16}, 32, 7, 48}), 2);
    EXPECT_THAT(log,
                HasSubstr(R"({"context":48,"model":"a \"b\".gguf","op":"load","protocol":1,"ubatch":4})"));
    EXPECT_THAT(log,
                HasSubstr(R"({"context":48,"generate":16,"op":"time","position":32,"prompt":0,"seed":7})"));
    EXPECT_THAT(log, HasSubstr("hi {\n"));
    EXPECT_FALSE(session->finish());
}

TEST(Worker, ATimeThatIsNoTimeIsAFailure) {
    for (const std::string seconds : {"0", "-1", "null", "\"1\"", "NaN", "1e999", "[1]"}) {
        EXPECT_EQ(failure_of("echo '{\"seconds\": " + seconds + "}'; cat").status, Status::crashed)
            << seconds;
    }
    EXPECT_EQ(failure_of(R"(echo '{"ok":true}'; cat)").status, Status::crashed);
}

TEST(Worker, ErrorsKeepTheirKindAndText) {
    EXPECT_EQ(failure_of(R"(echo '{"error":"unsupported"}')").status, Status::unsupported);
    EXPECT_EQ(failure_of(R"(echo '{"error":"out_of_memory"}')").status, Status::out_of_memory);
    EXPECT_EQ(failure_of(R"(echo '{"error":"bad kernel"}')"), (Failure{Status::crashed, "bad kernel"}));
}

TEST(Worker, ADeathIsExplainedWithItsLog) {
    EXPECT_EQ(failure_of("echo assert >&2; kill -TERM $$"),
              (Failure{Status::crashed, "it was killed by signal 15 (terminated)", "assert"}));
    EXPECT_EQ(failure_of("exit 0").status, Status::crashed);
    for (const std::string words :
         {"CUDA error: out of memory", "UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY", "hipErrorOutOfMemory",
          "vk::Device::allocateMemory: ErrorOutOfDeviceMemory"}) {
        EXPECT_EQ(failure_of("echo '" + words + "' >&2; exit 1").status, Status::out_of_memory) << words;
    }
}

TEST(Worker, AHangTimesOutEvenWhileItChatters) {
    for (const char* script : {"sleep 1000", "yes"}) {
        const auto session = answering(script);
        session->limit_wait(0.05);
        EXPECT_EQ(session->time({}).failure().status, Status::timeout) << script;
    }
}

TEST(Worker, OptionalRepliesAreChecked) {
    EXPECT_THAT(*answering(R"(echo '{"tokens":[3,1]}')")->generate({}, 2), ElementsAre(3, 1));
    EXPECT_FALSE(answering(R"(echo '{"tokens":[3,-1]}')")->generate({}, 2));
    EXPECT_EQ(*answering(R"(echo '{"launches":{"k<1>":4}}')")->census(), (LaunchCounts{{"k<1>", 4}}));
    EXPECT_EQ(*answering(R"(echo '{"log":"counting"}'; echo '{"k":3}')")->census(), (LaunchCounts{{"k", 3}}));
    EXPECT_FALSE(answering(R"(echo '{"launches":{"k":0.5}}')")->census());
    EXPECT_FALSE(answering(R"(echo '{"rows":4}')")->logits({}));
}

TEST(Worker, AnAbortAtExitAndAFailedStartAreResults) {
    EXPECT_THAT(answering("exit 134")->finish().value().message, HasSubstr("134"));
    EXPECT_THAT(start_session({.command = {"/no/such/worker"}}, {})->loaded().failure().message,
                HasSubstr("cannot start"));
}

} // namespace
} // namespace fuselab::bench
