// The SYCL back end computing for real, on Intel's OpenCL runtime for the CPU. The suites that every back end
// must pass are run whole, each in one process, so that a kernel is compiled once for all their tests.
#include "bench/system/capture.hpp"
#include "bench/system/files.hpp"
#include "bench/system/folders.hpp"
#include "tests/built_program.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using testing::HasSubstr;
using testing::Not;

class SyclOnCpu : public testing::Test {
protected:
    void SetUp() override {
        const std::filesystem::path libraries =
            environment_value("FUSELAB_TEST_DATA").value_or("") + "/sycl/lib";
        if (!exists(libraries / "intel-ocl-cpu")) {
            GTEST_SKIP() << "needs Intel's OpenCL runtime in $FUSELAB_TEST_DATA/sycl, which scripts/test "
                            "--all installs";
        }
        environment = {{"ONEAPI_DEVICE_SELECTOR", "opencl:cpu"},
                       {"LD_PRELOAD", libraries / "libstdc++.so.6"}, // conda-forge's TBB needs a newer one
                       {"FUSELAB_TEST_DEVICE", "SYCL"},
                       {"FUSELAB_CACHE", cache_.path()},
                       {"CUDA_VISIBLE_DEVICES", ""}};
    }

    /// A suite skips what a back end objects to, so the tests that must really have run are named.
    void expect_to_pass(const std::string& suite, const std::vector<std::string>& required) const {
        const Captured run = capture({{program_folder() / suite, "--gtest_filter=*/SYCL"}, environment});
        EXPECT_TRUE(run.exit.succeeded()) << run.exit.describe() << '\n' << run.output << run.errors;
        for (const std::string& test : required) {
            EXPECT_THAT(run.output, HasSubstr("OK ] On/" + test + "/SYCL"));
        }
    }

    [[nodiscard]] Captured explain(std::vector<std::string> arguments) const {
        arguments.insert(arguments.begin(), {built_program("fuselab"), "explain"});
        return capture({arguments, environment});
    }

    EnvironmentChanges environment;

private:
    ScratchFolder cache_;
};

TEST_F(SyclOnCpu, PassesTheTestsOfEachOperation) {
    expect_to_pass("ops_test",
                   {"MatMulOp.Plain", "MatMulOp.Gated", "AttentionOp.OneToken", "AttentionOp.Prompt",
                    "AttentionOp.Rope", "RowOp.Embed", "RowOp.RmsNorm", "RowOp.AllReduceRounds",
                    "RowOp.Route", "RowOp.SumRows", "HybridOp.ConvolveGoesOnFromAnySnapshot",
                    "HybridOp.DeltaNetGoesOnFromAnySnapshot"});
}

TEST_F(SyclOnCpu, PassesTheFusionTests) {
    expect_to_pass("fusion_test", {"NormFusion.RmsNormMul", "NormFusion.AddRmsNormWithBothOutputsLive",
                                   "NormFusion.AddRmsNormWithEachOutputOverAnInput", "MatVecFusion.Glu",
                                   "MatVecFusion.TwoProductsQuantizeOnce",
                                   "RandomGraphs.AnySubsetOfPassesGivesTheUnfusedResult"});
}

TEST_F(SyclOnCpu, GivesTheLogitsOfTheReferenceAndOfTheCpuBackEnd) {
    expect_to_pass("runtime_test",
                   {"ModelLogits.EachArchitectureAgreesWithTheReference",
                    "ModelLogits.EachWeightTypeAgreesWithTheUnfusedCpu",
                    "ModelLogits.EachPassAloneAndEachLeftOut", "ModelLogits.EverySplitGivesTheUnsplitLogits",
                    "SequenceState.SpeculationGivesTheTokensOfPlainDecodingAtAnyDepth"});
}

TEST_F(SyclOnCpu, GivesTheLogitsOfLlamaCppOnATrainedModel) {
    const Captured run = capture(
        {{program_folder() / "agreement_test", "--gtest_filter=PretrainedAgreement.InQ4"}, environment});
    ASSERT_TRUE(run.exit.succeeded()) << run.exit.describe() << '\n' << run.output << run.errors;
    if (run.output.find("Skipped") != std::string::npos) {
        GTEST_SKIP() << "needs llama.cpp and the trained model, which scripts/test --all installs";
    }
    EXPECT_THAT(run.output, HasSubstr("OK ] PretrainedAgreement.InQ4"));
}

TEST_F(SyclOnCpu, ExplainsWhatItLacks) {
    const Captured dense = explain({"-m", "synth:tiny:q4_0", "--device", "SYCL0", "--format", "json"});
    EXPECT_TRUE(dense.exit.succeeded()) << dense.errors;
    EXPECT_THAT(dense.output, HasSubstr("the SYCL back end has no kernel for a group of products"));
    EXPECT_THAT(explain({"-m", "synth:tiny-bonsai:q4_0", "--device", "SYCL0"}).errors,
                testing::AllOf(HasSubstr("no kernel for a Hadamard transform"),
                               HasSubstr("--device chooses another")));
}

TEST_F(SyclOnCpu, IsNotChosenUnasked) {
    environment["ZE_ENABLE_ALT_DRIVERS"] = "/no/such/driver.so"; // makes the engine look for a GPU
    const Captured chosen = explain({"-m", "synth:tiny:q4_0", "--format", "json"});
    EXPECT_TRUE(chosen.exit.succeeded()) << chosen.errors;
    EXPECT_THAT(chosen.output, HasSubstr("\"CPU\""));
    EXPECT_THAT(chosen.output, Not(HasSubstr("SYCL")));
}

} // namespace
} // namespace fuselab::bench
