// The collectors that read another tool's output: rocprofv3's kernel trace and llama.cpp's Vulkan log.
#include "bench/arms/drivers/drivers.hpp"
#include "bench/system/command.hpp"
#include "bench/trace/pass.hpp"
#include "bench/trace/rocprof_collector.hpp"
#include "bench/trace/vulkan_collector.hpp"

#include <gmock/gmock.h>

#include <sstream>

namespace fuselab::bench {
namespace {

using testing::HasSubstr;

Trace kernel_trace(const std::string& text, std::int64_t clock_lead_ns = 0) {
    std::istringstream file(text);
    Trace trace;
    read_kernel_trace(file, clock_lead_ns, trace);
    return trace;
}

const std::string rocm6_trace =
    R"csv("Kind","Agent_Id","Queue_Id","Kernel_Name","Start_Timestamp","End_Timestamp","Grid_Size_X"
"KERNEL_DISPATCH",4,1,"__amd_rocclr_fillBufferAligned",9007199254740901,9007199254740902,256
"KERNEL_DISPATCH",4,1,"void rms_norm_f32<1024, true>(float const*, float*, int)",9007199254740993,9007199254740994,1
"KERNEL_DISPATCH",5,1,"void rms_norm_f32<1024, true>(float const*, float*, int)",9007199254740995,9007199254740996,1
"KERNEL_DISPATCH",4,2,"_Z13quantize_q8_1PKfPv.kd",9007199254740997,9007199254740998,64
)csv";

TEST(Rocprof, CountsEachDispatchOnEveryAgentButNotTheRuntimesCopies) {
    const Trace trace = kernel_trace(rocm6_trace);
    EXPECT_EQ(trace.problem(), "");
    EXPECT_EQ(trace.counts(), (LaunchCounts{{"rms_norm_f32<1024, true>", 2}, {"quantize_q8_1", 1}}));
}

TEST(Rocprof, DatesToTheNanosecondOnTheMonotonicClock) {
    const Trace trace = kernel_trace(rocm6_trace, 9007199254740000);
    EXPECT_EQ(trace.counts(std::array{TimeSpan{993, 994}}), (LaunchCounts{{"rms_norm_f32<1024, true>", 1}}));
}

TEST(Rocprof, FindsItsColumnsByName) {
    const Trace trace = kernel_trace("\"Start_Timestamp\",\"Agent_Id\",\"Stream_Id\",\"Kernel_Name\"\r\n"
                                     "7,\"Agent 2\",0,\"scale(float*, int)\"\r\n");
    EXPECT_EQ(trace.counts(), (LaunchCounts{{"scale", 1}}));
}

TEST(Rocprof, ACutOrForeignFileIsAProblem) {
    EXPECT_THAT(kernel_trace(rocm6_trace.substr(0, rocm6_trace.size() - 30)).problem(), HasSubstr("line 5"));
    EXPECT_THAT(kernel_trace("\"Name\",\"Calls\"\n\"scale\",3\n").problem(), HasSubstr("Kernel_Name"));
    EXPECT_THAT(kernel_trace("").problem(), HasSubstr("Kernel_Name"));
}

/// A worker on ROCm0 that logs a dispatch at load and two for each request, and a rocprofv3 that takes the
/// documented arguments and tells it where.
class RocprofPass : public testing::Test {
protected:
    RocprofPass() {
        write_file(folder_.path() / "bin/rocprofv3", R"(#!/bin/sh
[ "$1 $2 $3 $4 $6" = "--kernel-trace --output-format csv -d --" ] || exit 9
mkdir -p "$5/host"
export TRACE="$5/host/$$_kernel_trace.csv"
shift 6
exec "$@"
)");
        permissions(folder_.path() / "bin/rocprofv3", std::filesystem::perms::owner_all);
    }

    CellCensus count(const std::string& rocm_path, const std::string& last_line = {}) {
        const std::string worker = R"py(
import json, os, sys, time
trace = open(os.environ.get("TRACE", os.devnull), "w", 1)
trace.write('"Kernel_Name","Start_Timestamp"\n')
for line in sys.stdin:
    op = json.loads(line)["op"]
    for kernel in {"load": ["upload"], "time": ["norm", "norm"]}.get(op, []):
        trace.write(f'"{kernel}(float*, int)",{time.clock_gettime_ns(time.CLOCK_BOOTTIME)}\n')
    replies = {"load": {"ok": True, "devices": "ROCm0"}, "time": {"seconds": 1}}
    print(json.dumps(replies.get(op, {"error": "unsupported"})), flush=True)
)py" + last_line;
        const Arm arm{.command = {*python_, "-c", worker}, .environment = {{"ROCM_PATH", rocm_path}}};
        return take_census(arm, {}, std::vector<Cell>{{.test = {.prompt = 8}}}, start_session).cells.at(0);
    }

    void SetUp() override {
        if (!python_ || find_program("rocprofv3")) {
            GTEST_SKIP() << "this needs python3, and no real rocprofv3 on PATH";
        }
    }

    [[nodiscard]] std::string rocm() const { return folder_.path(); }

private:
    ScratchFolder folder_;
    std::optional<std::filesystem::path> python_ = find_program("python3");
};

TEST_F(RocprofPass, CountsTheTimedRequestOfAnArmThatChoseAnAmdCard) {
    EXPECT_EQ(count(rocm()).census, (Census{"rocprofv3", 1, {{"norm", 2}}}));
}

TEST_F(RocprofPass, IsNotMeasuredWithoutTheToolOrAfterACrash) {
    const CellCensus without = count("/no/rocm");
    EXPECT_FALSE(without.census);
    EXPECT_THAT(without.why_not, HasSubstr("rocprofv3, which counts launches on AMD GPUs, is not"));
    const CellCensus crashed = count(rocm(), "os.kill(os.getpid(), 9)");
    EXPECT_FALSE(crashed.census);
    EXPECT_THAT(crashed.why_not, HasSubstr("incomplete"));
}

TEST(VulkanLog, SumsTheTablesByFusionAndTypeInWhateverPiecesTheyCome) {
    const std::string table =
        "----------------\nVulkan Timings:\n"
        "ADD: 2 x 1.5 us = 3 us\n"
        "FLASH_ATTN_EXT dst(64,4,1,1),  q(64,1,4,1),  k(64,256,2,1),  m(256,1,1,1): 2 x 9 us\n"
        "MUL_MAT_ADD MUL_MAT_VEC q4_0 m=256 n=1 k=512: 3 x 20 us = 60 us (1.2 GFLOPS/s)\n"
        "MUL_MAT_VEC q4_0 m=128 n=1 k=256: 4 x 8 us = 32 us (2 GFLOPS/s)\r\n"
        "MUL_MAT_VEC q4_0 m=256 n=1 k=256: 1 x 8 us = 8 us (2 GFLOPS/s)\n"
        "llama_log: another thread speaks\n"
        "RMS_NORM_MUL RMS_NORM(256,1,1,1): 5 x 2 us = 10 us\n"
        "Total time: 131 us.\n"
        "tiles: 4 x 4\n";
    for (const std::size_t piece : {1, 7, 1000}) {
        VulkanCollector collector;
        const std::string log = table + table;
        for (std::size_t at = 0; at < log.size(); at += piece) {
            collector.hear(log.substr(at, piece));
        }
        EXPECT_EQ(collector.read().counts(), (LaunchCounts{{"ADD", 4},
                                                           {"FLASH_ATTN_EXT", 4},
                                                           {"MUL_MAT_ADD<MUL_MAT_VEC, q4_0>", 6},
                                                           {"MUL_MAT_VEC<q4_0>", 10},
                                                           {"RMS_NORM_MUL<RMS_NORM>", 10}}));
    }
}

TEST(CensusSource, FollowsTheKindOfDevice) {
    EXPECT_EQ(source_for_devices("CUDA1/CUDA0"), CensusSource::cupti);
    EXPECT_EQ(source_for_devices("SYCL0"), CensusSource::level_zero);
    EXPECT_EQ(source_for_devices("ROCm0"), CensusSource::rocprofv3);
    EXPECT_EQ(source_for_devices("vulkan0"), CensusSource::vulkan_ops);
    EXPECT_EQ(source_for_devices("CPU"), std::nullopt);
}

} // namespace
} // namespace fuselab::bench
