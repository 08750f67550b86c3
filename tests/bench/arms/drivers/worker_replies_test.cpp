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

TEST(WorkerReplies, AMessageIsOnePlainLine) {
    EXPECT_EQ(complaint(read_load_reply(R"({"error": "no\n\u001b[31mmodel"})", "")), "no model");
    EXPECT_EQ(complaint(read_load_reply(R"({"error": null, "ok": true})", "")), "accepted");
}

} // namespace
} // namespace fuselab::bench
