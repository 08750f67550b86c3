#include "bench/arms/drivers/drivers.hpp"
#include "bench/arms/drivers/llama_bench_flags.hpp"
#include "bench/arms/drivers/llama_server.hpp"
#include "bench/arms/drivers/llama_server_flags.hpp"
#include "bench/system/files.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <fstream>
#include <iterator>
#include <numeric>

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

TEST(LlamaBench, ASplitBufferStandsForItsCards) {
    const auto weights = [](const std::string& buffer) {
        return "load_tensors: " + buffer + " model buffer size = 9 MiB\n";
    };
    const std::string joined = "prepare: - device 0: CUDA1 (A card)\nprepare: - device 1: CUDA0\n";
    EXPECT_EQ(devices_in_llama_log(joined + weights("Meta()")), "CUDA1/CUDA0");
    EXPECT_EQ(devices_in_llama_log(weights("Meta(CUDA0,CUDA2)")), "CUDA0/CUDA2");
    EXPECT_EQ(devices_in_llama_log(weights("CUDA0_Split") + weights("CUDA0")), "CUDA0");
    EXPECT_EQ(first_gpu_in("H200 (physical 0, virtual 0), H200 (physical 0, virtual 1)"),
              "H200 (physical 0, virtual 0)");
}

TEST(LlamaServer, ItsClockStartsAfterTheFirstToken) {
    const Completion completion = completion_of(nlohmann::json::parse(
        R"({"tokens": [1, 2, 3, 4, 5], "timings": {"predicted_n": 5, "predicted_ms": 40}})"));
    EXPECT_DOUBLE_EQ(completion.seconds_per_token, 0.01);
}

TEST(LlamaServer, ANumberThatIsNoCountIsRefused) {
    const auto read = [](const char* token, const char* drafts) {
        return completion_of(nlohmann::json::parse(fmt::format(
            R"({{"tokens": [1, {}], "timings": {{"predicted_n": 2, "predicted_ms": 4, "draft_n": {}}}}})",
            token, drafts)));
    };
    EXPECT_EQ(read("2", "3").drafted, 3);
    for (const char* bad : {"1e30", "-1", "4294967298"}) {
        EXPECT_THROW(read(bad, "3"), nlohmann::json::exception) << bad;
        EXPECT_THROW(read("2", bad), nlohmann::json::exception) << bad;
    }
}

TEST(LlamaServer, IsToldEachSettingOrRefusesIt) {
    const auto line = [](const Settings& settings) {
        const auto words = llama_server_flags(settings, 64, "--flash-attn [on|off|auto]");
        return words ? fmt::to_string(fmt::join(*words, " ")) : words.failure().message;
    };
    EXPECT_THAT(line({{"override_tensor", std::string("a=CPU;b=CPU")}, {"lora", std::string("/a/b.gguf")}}),
                HasSubstr("--override-tensor a=CPU,b=CPU --lora /a/b.gguf --flash-attn on"));
    EXPECT_THAT(line({{"flash_attention", std::string("auto")}}), HasSubstr("--flash-attn auto"));
    EXPECT_THAT(line({{"n_cpu_moe", std::int64_t{2}}}), HasSubstr("cannot be told n_cpu_moe"));
    EXPECT_THAT(line({{"lanes", true}}), HasSubstr("cannot be told lanes"));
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

TEST(Gbench, TwoRunsDifferInTheirIterationsAlone) {
    const ScratchFolder folder;
    const Arm arm{.driver = Driver::gbench,
                  .command = {SCRIPTED_GBENCH},
                  .environment = {{"TALLY", folder.path() / "tally"}}};
    std::vector<std::vector<int>> runs;
    const auto take_tally = [&] {
        std::ifstream file(folder.path() / "tally");
        runs.emplace_back(std::istream_iterator<int>(file), std::istream_iterator<int>());
        std::filesystem::remove(folder.path() / "tally");
    };
    const auto session = start_session(arm, {});
    const std::int64_t steps =
        *session->run_long_then_short({{.benchmark = "tallied/manual_time"}}, take_tally);
    take_tally();
    EXPECT_GT(steps, 0);
    EXPECT_EQ(runs[0].size(), runs[1].size());
    EXPECT_EQ(steps,
              std::reduce(runs[0].begin(), runs[0].end()) - std::reduce(runs[1].begin(), runs[1].end()));
    EXPECT_EQ(*session->run_long_then_short({{.benchmark = list_benchmarks(arm)->front()}}, [] {}),
              0); // it fixes its iterations
}

TEST(Command, TakesAtLeastAsLongAsItSleepsAndMustSucceed) {
    EXPECT_GE(*start_session({.driver = Driver::command, .command = {"sleep", "0.02"}}, {})->time({}), 0.02);
    EXPECT_EQ(
        start_session({.driver = Driver::command, .command = {"false"}}, {})->time({}).failure().message,
        "it exited with status 1");
}

} // namespace
} // namespace fuselab::bench
