// A command line of llama-bench works after `fuselab run`, or the message says what to write.
#include "tests/bench/cli/fuselab_program.hpp"

namespace fuselab::bench {
namespace {

using LlamaBenchLine = FuselabProgram;

TEST_F(LlamaBenchLine, ItsSettingsAreCells) {
    const Json cells = json_of(
        "run --dry-run -npp 8 -ntg 0 -ot 'a|b=CPU;c=CUDA0,none' -ncmoe 4 -mg 1 -nkvo 1 -fa auto -npl 3",
        0)["cells"];
    ASSERT_EQ(cells.size(), 2U);
    EXPECT_EQ(cells[0]["settings"]["override_tensor"], "a|b=CPU;c=CUDA0");
    EXPECT_FALSE(cells[1]["settings"].contains("override_tensor"));
    EXPECT_EQ(cells[1]["settings"]["flash_attention"], "auto");
    EXPECT_EQ(cells[1]["settings"]["no_kv_offload"], true);
}

TEST_F(LlamaBenchLine, ItsOtherFlagsGetTheirEquivalent) {
    expect_refusal("run -r 5", "--max-blocks");
    expect_refusal("run -o json", "--format");
    expect_refusal("run --no-warmup", "leave it out");
    expect_refusal("run --prio 2", "--args='--prio VALUE'");
    expect_refusal("run --direct-io 1", "--args='--direct-io VALUE'");
    expect_refusal("run -fmoe 1", "--args='-fmoe VALUE'");
    expect_refusal("run build/bin/llama-bench -p 8", "--patch dir:");
    expect_refusal("run -ot exps", "PATTERN=BUFFER");
    expect_refusal("run --set n_cpu_moe=banana", "banana");
}

TEST_F(LlamaBenchLine, TheEngineRefusesWhatItWouldNotApply) {
    for (const std::string flags : {"--lora a.gguf", "-npl 2", "--set lanes=2", "-ngl 2"}) {
        const Json run = json_of("run -m synth:tiny:q4_0 -p 0 -n 1 --device CPU --checks none " + flags, 3);
        EXPECT_EQ(run["cells"][0]["status"], "unsupported") << flags;
    }
}

TEST_F(LlamaBenchLine, ASpeedCountsTheTokensOfAllSequences) {
    const Json cells =
        json_of("run --patch " + scripted_worker() + " -m m -p 8 -n 0 -npl 1,3 --max-blocks 1 --checks none",
                0)["cells"];
    EXPECT_NEAR(cells[0]["base"], 80, 1e-6);
    EXPECT_NEAR(cells[1]["base"], 240, 1e-6);
}

TEST_F(LlamaBenchLine, ARunIsNotResumedWithAnotherAdapter) {
    write_file(folder.path() / "a.gguf", "one");
    json_of("run --patch " + scripted_worker() + " -m m --lora a.gguf -p 8 -n 0 --max-blocks 1 --checks none",
            0);
    write_file(folder.path() / "a.gguf", "another");
    expect_refusal("run --resume --max-blocks 2", "a.gguf has changed");
}

TEST_F(LlamaBenchLine, APayloadHasTheWeightTypeOfTheFileWhateverItsName) {
    ASSERT_TRUE(fuselab("model make synth:tiny:q8_0 -o model-Q4_0.gguf").exit.succeeded());
    json_of("run --patch " + scripted_worker() + " -m model-Q4_0.gguf -p 0 -n 4 --max-blocks 1 --checks none",
            0);
    EXPECT_EQ(json_of("export --as localmaxxing --hf-id a/b --field engineName=vllm", 0)["quantization"],
              "Q8_0");
}

TEST_F(LlamaBenchLine, TimedOperatorCasesAreCells) {
    make_folders(folder.path() / "build/bin");
    write_file(folder.path() / "build/bin/libllama.so", "");
    const std::filesystem::path program = folder.path() / "build/bin/test-backend-ops";
    write_file(program, R"sh(#!/bin/sh
        [ "$*" = "test -b CUDA0 -o ADD" ] && printf '  ADD(ne=[7,1]): OK\n2/2 backends passed\n' && exit
        [ "$1 $2 $3 $4 $5" = "perf -b CUDA0 -o ADD" ] || exit 1
        echo "Backend 1/2: CUDA0"
        for n in 1 2 30; do
            echo "ne=[$n,1]" | grep -Eq -- "$7" && echo "  ADD(ne=[$n,1]): 99 runs - $((n * ${COST:-10})).00 us/run - 48 kB/run"
        done
        echo "2/2 backends passed")sh");
    permissions(program, std::filesystem::perms::owner_all);
    const std::string line = "run --patch dir:build --patch-env COST=5 --driver test-backend-ops --device "
                             "CUDA0 --max-blocks 1 --no-census";
    const Json cells = json_of(line + " --ops add --ops-params '[12],'", 0)["cells"];
    ASSERT_EQ(cells.size(), 2U);
    EXPECT_EQ(cells[1]["test"], "ADD(ne=[2,1])");
    EXPECT_NEAR(cells[1]["base"], 20e-6, 1e-12);
    EXPECT_NEAR(cells[1]["patch"], 10e-6, 1e-12);
    expect_refusal(line, "--ops");
}

} // namespace
} // namespace fuselab::bench
