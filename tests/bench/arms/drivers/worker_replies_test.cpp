#include "bench/arms/drivers/worker_replies.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

template <class Answer>
std::string complaint(const WorkerReply<Answer>& reply) {
    return !reply ? "skipped" : *reply ? "accepted" : reply->failure().message;
}

TEST(WorkerReplies, DepthIsLimitedAndBreadthIsNot) {
    const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
    EXPECT_EQ(complaint(read_time_reply(deep, "")), "skipped");
    EXPECT_THAT(complaint(read_time_reply(R"({"seconds":)" + deep + "}", "")),
                testing::HasSubstr("its reply nests over 100 deep"));
    std::string broad = R"({"seconds": 1, "layers": [{})";
    for (int layer = 0; layer < 2000; ++layer) {
        broad += ", {}";
    }
    EXPECT_EQ(complaint(read_time_reply(broad + "]}", "")), "accepted");
}

TEST(WorkerReplies, WhatIsKeptOfThemIsLimited) {
    const auto is_past_a_limit = testing::HasSubstr("which is the limit");
    EXPECT_THAT(complaint(read_load_reply(R"({"ok":true,"gpu":")" + std::string(70'000, 'x') + "\"}", "")),
                is_past_a_limit);
    EXPECT_THAT(complaint(read_logits_reply(R"({"rows":1,"vocab":2000000000})", "")), is_past_a_limit);
    std::string kernels = R"({"k":1)";
    for (int kernel = 0; kernel < 100'000; ++kernel) {
        kernels += ",\"" + std::to_string(kernel) + "\":1";
    }
    EXPECT_THAT(complaint(read_census_reply(kernels + "}", "")), is_past_a_limit);
}

TEST(WorkerReplies, ProgressMayStandBeforeAReplyButNoLogIsTakenForOne) {
    for (const std::string before : {"", ".....", ". . . ", "loading...", "50%\r100%"}) {
        EXPECT_EQ(without_progress(before + R"({"ok":true})"), R"({"ok":true})");
    }
    for (const char* line : {R"(got {"tokens":4})", R"(state={"ok":false})", R"([{"ok":true}])", "...."}) {
        EXPECT_EQ(without_progress(line), line);
    }
}

TEST(WorkerReplies, AMessageIsOnePlainLine) {
    EXPECT_EQ(complaint(read_load_reply(R"({"error": "no\n\u001b[31mmodel"})", "")), "no model");
    EXPECT_EQ(complaint(read_load_reply(R"({"error": null, "ok": true})", "")), "accepted");
}

} // namespace
} // namespace fuselab::bench
