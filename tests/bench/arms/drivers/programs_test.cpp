#include "bench/arms/drivers/drivers.hpp"
#include "bench/arms/drivers/llama_bench_flags.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using ::testing::HasSubstr;

const std::string common_help =
    "  -ngl, --n-gpu-layers <n>\n  -ub, --ubatch-size <n>\n  -mmp, --mmap <0|1>\n";
const std::string old_help = common_help + "  -fa, --flash-attn <0|1>\n  -dt, --defrag-thold <f>\n";
const std::string new_help = common_help +
                             "  -fa, --flash-attn <on|off|auto>\n  -dev, --device <a/b>\n"
                             "  -lm, --load-mode <auto|none|mmap>\n  -d, --n-depth <n>\n  --no-host <0|1>\n";

std::string flags(const Settings& settings, const std::string& help) {
    const auto words = llama_bench_flags(settings, help);
    return words ? fmt::to_string(fmt::join(*words, " ")) : words.failure().message;
}

TEST(LlamaBench, PinsEachSettingInThatVersionsSpelling) {
    const Settings settings{
        {"flash_attention", true}, {"depth", std::int64_t{0}}, {"devices", std::string("CPU")}};
    EXPECT_EQ(flags(settings, old_help), "-fa 1 -ngl 0 -mmp 1");
    EXPECT_EQ(flags(settings, new_help), "-d 0 -dev none -fa on -ngl 0 -lm mmap");
    EXPECT_EQ(flags({{"no_host", true}}, new_help), "-ngl 999 -lm mmap --no-host 1");
}

TEST(LlamaBench, ASettingThatItCannotBeToldIsUnsupported) {
    EXPECT_THAT(flags({{"depth", std::int64_t{64}}}, old_help), HasSubstr("has no -d"));
    EXPECT_THAT(flags({{"devices", std::string("CUDA1")}}, old_help), HasSubstr("has no -dev"));
}

TEST(LlamaBench, OnlyTheLogSaysWhereTheModelRan) {
    const std::string host = "load_tensors:   CPU_Mapped model buffer size =   281.81 MiB\n";
    EXPECT_EQ(devices_in_llama_log("ggml_cuda_init: failed to initialize CUDA\n" + host), "CPU");
    EXPECT_EQ(devices_in_llama_log(host + "load_tensors: CUDA_Host model buffer size = 1 MiB\n"
                                          "load_tensors:  CUDA1 model buffer size = 9 MiB\n"
                                          "llm_load_tensors:  CUDA0 buffer size = 9 MiB\n"),
              "CUDA1/CUDA0");
    EXPECT_EQ(devices_in_llama_log("nothing"), "");
}

TEST(Gbench, TimesEachBenchmarkAloneWhateverItsName) {
    const Arm arm{.driver = Driver::gbench, .command = {SCRIPTED_GBENCH}, .environment = {{"SCALE", "2"}}};
    const std::vector<std::string> names = *list_benchmarks(arm);
    ASSERT_EQ(names.size(), 2U);
    const auto session = start_session(arm, {});
    EXPECT_NEAR(*session->time({{.benchmark = names[0]}}), 20e-6, 1e-12);
    EXPECT_NEAR(*session->time({{.benchmark = names[1]}}), 200e-6, 1e-12);
    EXPECT_EQ(session->time({{.benchmark = "norm"}}).failure().status, Status::unsupported);
}

TEST(Command, TakesAtLeastAsLongAsItSleepsAndMustSucceed) {
    EXPECT_GE(*start_session({.driver = Driver::command, .command = {"sleep", "0.02"}}, {})->time({}), 0.02);
    EXPECT_EQ(
        start_session({.driver = Driver::command, .command = {"false"}}, {})->time({}).failure().message,
        "it exited with status 1");
}

} // namespace
} // namespace fuselab::bench
