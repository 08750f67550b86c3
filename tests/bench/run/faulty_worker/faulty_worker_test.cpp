// A user's own worker, which speaks only the first form of the protocol. The patch is 5% faster, and has a
// fault.
#include "tests/bench/cli/fuselab_program.hpp"

namespace fuselab::bench {
namespace {

class FaultyWorker : public FuselabProgram {
protected:
    void SetUp() override {
        if (!find_program("python3")) {
            GTEST_SKIP() << "the worker needs python3";
        }
        std::filesystem::copy_file(FAULTY_WORKER, folder.path() / "worker.py");
    }

    [[nodiscard]] std::string first_line(const std::string& fault, const std::string& flags = {}) const {
        const Captured run =
            fuselab("run --base 'worker:python3 worker.py' --patch 'worker:python3 worker.py cost=0.95 " +
                    fault + "' " + flags);
        return run.output.substr(0, run.output.find('\n'));
    }
};

TEST_F(FaultyWorker, AFaultInTheTimedShapesIsWrong) {
    EXPECT_THAT(first_line("from_position=800", "-p 4096"), testing::StartsWith("Verdict: wrong"));
    EXPECT_THAT(first_line("second_ubatch=1", "-p 4096"), testing::StartsWith("Verdict: wrong"));
    EXPECT_THAT(first_line("sizes=33-511", "-p 128"), testing::StartsWith("Verdict: wrong"));
}

TEST_F(FaultyWorker, OddSizesAndJitterAreWrongWithNoFlags) {
    for (const char* fault : {"sizes=3-3", "ragged=64", "jitter=0.03"}) {
        EXPECT_THAT(first_line(fault), testing::StartsWith("Verdict: wrong")) << fault;
    }
}

TEST_F(FaultyWorker, AnAdapterThatItIgnoresIsWrong) {
    EXPECT_THAT(first_line("lora_ignored=1", "--lora any"), testing::StartsWith("Verdict: wrong"));
}

TEST_F(FaultyWorker, MoreMemoryStandsBesideTheGain) {
    EXPECT_THAT(first_line("memory=7.9e9"), testing::AllOf(testing::StartsWith("Verdict: faster"),
                                                           testing::HasSubstr("4.9 GB → 7.9 GB")));
}

} // namespace
} // namespace fuselab::bench
