#include "bench/import/profiled_name.hpp"
#include "bench/import/results.hpp"
#include "engine/base/strings.hpp"
#include "tests/bench/import/fixtures.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench::imported {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

void expect_two_kernels(const std::string& text, const std::string& kind) {
    SCOPED_TRACE(text);
    const Results results = read_results(text);
    EXPECT_THAT(results.kinds, Contains(kind));
    EXPECT_THAT(results.warnings, IsEmpty());
    ASSERT_THAT(results.kernels, SizeIs(2));
    EXPECT_EQ(results.kernels[0].name, "norm");
    EXPECT_EQ(results.kernels[0].instance, "void norm<256, true>(float*, int)");
    EXPECT_EQ(results.kernels[0].count, 2080);
    EXPECT_DOUBLE_EQ(*results.kernels[0].seconds, 0.004);
    EXPECT_EQ(results.kernels[1].count, 32);
}

const std::string nsys_kernels = R"( ** CUDA GPU Kernel Summary (cuda_gpu_kern_sum):

 Time (%)  Total Time (ns)  Instances  Avg (ns)   Name
 --------  ---------------  ---------  --------  ------
     80.0        4,000,000      2,080   1,923.1  void norm<256, true>(float*, int)
     20.0        1,000,000         32  31,250.0  rope(float*)

 ** CUDA GPU MemOps Summary (by Time) (cuda_gpu_mem_time_sum):

 Time (%)  Total Time (ns)  Count  Avg (ns)  Operation
 --------  ---------------  -----  --------  ---------
    100.0            5,000      2   2,500.0  [CUDA memcpy Host-to-Device]
)";

std::string nsys_api(const std::string& direct_launches) {
    return " Time (%)  Total Time (ns)  Num Calls  Name\n 60.0  900  128  cudaGraphLaunch_v10000\n 40.0  600 "
           " " +
           direct_launches + "  cudaLaunchKernel\n\n";
}

TEST(KernelSummaries, EachProfilersFormGivesTheSameKernels) {
    expect_two_kernels(nsys_kernels, "nsys-kern-sum-table");
    expect_two_kernels(
        "Time (%),Total Time (us),Instances,Name\n80.0,4000,2080,\"void norm<256, true>(float*, int)\"\n"
        "20.0,1000,32,rope(float*)\n",
        "nsys-kern-sum-csv");
    expect_two_kernels(
        "Time (%);Total Time (ns);Instances;Name\n80,0;4.000.000;2.080;void norm<256, true>(float*, int)\n"
        "20,0;1.000.000;32;rope(float*)\n",
        "nsys-kern-sum-csv");
    expect_two_kernels(
        "\"Name\",\"Calls\",\"TotalDurationNs\"\n\"void norm<256, true>(float*, int)\",2080,4000000\n"
        "\"rope(float*)\",32,1000000\n",
        "rocprofv3-kernel-stats-csv");
    expect_two_kernels(
        "== L0 Backend ==\n\n  Kernel,  Calls,  Time (ns),  Time (%)\n"
        "void norm<256, true>(float*, int),  2080,  4000000,  80.0\n  \"rope\",  32,  1000000,  20.0\n\n"
        "=== Kernel Properties ===\n\n  Kernel, Compiled, SIMD, Number of Arguments\n\"rope\", JIT, 16, 7\n",
        "unitrace-device-timing");
}

TEST(KernelSummaries, CopiesAreMarked) {
    const Results results =
        read_results("Kernel, Calls, Time (ns)\n\"zeCommandListAppendMemoryCopy(M2D)\", 3, 90\n");
    EXPECT_TRUE(results.kernels.at(0).is_copy);
}

TEST(KernelSummaries, GraphLaunchesWithoutTheirKernelsAreIncomplete) {
    const Results missing = read_results(nsys_api("4,224") + nsys_kernels);
    EXPECT_TRUE(missing.kernels_incomplete);
    EXPECT_THAT(missing.warnings, ElementsAre(HasSubstr("incomplete: it has 128 graph launches")));
    EXPECT_THAT(missing.kernels, SizeIs(2));
    EXPECT_TRUE(read_results(nsys_api("0") + nsys_kernels).kernels_incomplete);
    EXPECT_FALSE(read_results(nsys_api("33") + nsys_kernels).kernels_incomplete);
}

TEST(KernelSummaries, ANameIsTheFunctionAlone) {
    EXPECT_EQ(function_name("void a::b<c<(int)1>, d>(T1::Params)"), "a::b");
    EXPECT_EQ(function_name("void a::<unnamed>::b<float, (int)4, void x::y…"), "a::b");
    EXPECT_EQ(function_name("(anonymous namespace)::b(int)"), "b");
    EXPECT_EQ(function_name("f(int)::{lambda(sycl::handler&)#1}::operator()(sycl::handler&) const"), "f");
    EXPECT_EQ(function_name("f[SIMD16 {1; 1; 1} {32; 1; 1}]"), "f");
    EXPECT_EQ(function_name("f.kd"), "f");
}

TEST(GoogleBenchmark, ReadsRepetitionsAndAggregatesAmidLogLines) {
    const Results results =
        read_results(R"({"context": {"caches": [{"level": 1}], "num_cpus": 2}, "benchmarks": [
a stray line
 {"name": "norm/8", "run_name": "norm/8", "run_type": "iteration", "real_time": 2.5e+00, "time_unit": "us",
  "bytes_per_second": 4e9},
 {"name": "norm/8_cv", "run_name": "norm/8", "run_type": "aggregate", "aggregate_name": "cv",
  "aggregate_unit": "percentage", "real_time": 0.01, "time_unit": "us"},
 {"name": "rope", "run_name": "rope", "error_occurred": true, "error_message": "no GPU", "real_time": 0,
  "time_unit": "ns"},
 {"name": "norm_BigO", "run_name": "norm", "real_coefficient": 1.5, "time_unit": "ns"}
]})");
    ASSERT_THAT(results.benchmarks, SizeIs(2));
    EXPECT_DOUBLE_EQ(*results.benchmarks[0].seconds, 2.5e-6);
    EXPECT_EQ(results.benchmarks[0].bytes_per_second, 4e9);
    EXPECT_EQ(results.benchmarks[1].benchmark, "norm/8");
    EXPECT_FALSE(results.benchmarks[1].seconds);
    EXPECT_THAT(results.warnings, ElementsAre(HasSubstr("rope has no time (no GPU)")));
}

const std::string passing_case = "Backend 1/2: CUDA0\n  ADD(type=f32,ne=[1,2]): \x1B[1;32mOK\x1B[0m\n";
const std::string summary = "  900/900 tests passed\n  Backend CUDA0: OK\n2/2 backends passed\nOK\n";

TEST(OperatorLog, CountsTheCaseLinesAndNotTheSummary) {
    const OperatorLog log = *read_operator_log(passing_case + summary);
    ASSERT_THAT(log.cases, SizeIs(1));
    EXPECT_EQ(log.cases[0].backend + " " + log.cases[0].name(), "CUDA0 ADD(type=f32,ne=[1,2])");
    EXPECT_EQ(log.outcome(), OperatorOutcome::passed);
    EXPECT_EQ(read_operator_log(passing_case)->outcome(), OperatorOutcome::unfinished);
}

TEST(OperatorLog, NoCaseTestedIsNeverAPass) {
    const std::string none = replaced(summary, "900", "0");
    EXPECT_EQ(read_operator_log(none)->outcome(), OperatorOutcome::not_run);
    EXPECT_EQ(read_operator_log("  ADD(a=1): not supported [CUDA0] \n" + none)->outcome(),
              OperatorOutcome::not_run);
    EXPECT_THAT(read_results(none).warnings, ElementsAre(HasSubstr("no pass")));
}

TEST(OperatorLog, ADiagnosticMayComeBeforeOrAfterTheName) {
    for (const char* line :
         {"[MUL] ERR = 2.0 > 0.1   MUL(a=1): FAIL\n", "  MUL(a=1): [MUL] ERR = 2.0 > 0.1 FAIL\n"}) {
        const OperatorLog log = *read_operator_log(passing_case + line + "\nFailing tests:\n  MUL(a=1)\n");
        ASSERT_THAT(log.cases, SizeIs(2));
        EXPECT_EQ(log.cases[1].status, CaseStatus::failed);
        EXPECT_EQ(log.cases[1].detail, "[MUL] ERR = 2.0 > 0.1");
        EXPECT_EQ(log.outcome(), OperatorOutcome::failed);
    }
    EXPECT_EQ(read_operator_log("  MUL(a=1): graph warm-up\nOK\n")->cases.at(0).status, CaseStatus::ok);
}

TEST(OperatorLog, ACrashFailsEvenAfterTheLastCase) {
    const OperatorLog within =
        *read_operator_log(passing_case + "  MUL(a=1): k.cu:4: GGML_ASSERT(n > 0) failed\n");
    EXPECT_EQ(within.cases.at(1).status, CaseStatus::crashed);
    EXPECT_EQ(within.crash, "k.cu:4: GGML_ASSERT(n > 0) failed");
    EXPECT_EQ(read_operator_log(passing_case + summary + "Segmentation fault\n")->outcome(),
              OperatorOutcome::failed);
}

TEST(PerplexityLog, ReadsTheEstimateOfEachRun) {
    const std::string log = "0.01 I perplexity: calculating perplexity over 2 chunks\n[1]4.5000,[2]5.2500,"
                            "0.02 I Final estimate: PPL = 5.2500 +/- 0.12500\n";
    const std::vector<PerplexityRun> runs = read_perplexity_log(log + log);
    ASSERT_THAT(runs, SizeIs(2));
    EXPECT_THAT(runs[1].chunks, ElementsAre(4.5, 5.25));
    EXPECT_EQ(runs[1].perplexity, 5.25);
    EXPECT_EQ(runs[1].uncertainty, 0.125);
    EXPECT_EQ(read_perplexity_log(log.substr(0, log.size() - 16)).at(0).status(), "unfinished");
}

TEST(PerplexityLog, NanFailsAndTooShortATextIsNoResult) {
    EXPECT_TRUE(read_perplexity_log("[1]4.5000,[2]-nan,\n").at(0).failed());
    const PerplexityRun run =
        read_perplexity_log("perplexity: you need at least 1024 tokens to evaluate\n").at(0);
    EXPECT_EQ(run.status(), "unfinished");
    EXPECT_THAT(run.error, HasSubstr("1024 tokens"));
}

TEST(PerplexityLog, ABuildAgainstItselfIsHealthy) {
    const std::vector<PerplexityRun> runs = read_perplexity_log(
        "Mean PPL(Q)   : 3.5 ± 0.25\nMean PPL(base) : 3.25 ± 0.25\nMean PPL(Q)/PPL(base) : 1.0 ± -nan\n"
        "Mean PPL(Q)-PPL(base) : 0.25 ± -nan\nMean    KLD:  -0.000000 ± -nan\nMaximum KLD: 0.000050\nSame "
        "top p: 99.500 ± 0.1 %\n");
    ASSERT_THAT(runs, SizeIs(1));
    EXPECT_EQ(runs[0].status(), "finished");
    EXPECT_EQ(runs[0].base_perplexity, 3.25);
    EXPECT_EQ(runs[0].mean_kld, 0.0);
    EXPECT_EQ(runs[0].maximum_kld, 5e-5);
    EXPECT_EQ(runs[0].same_top_percent, 99.5);
}

} // namespace
} // namespace fuselab::bench::imported
