#include "tests/bench/cli/fuselab_program.hpp"

#include <fmt/core.h>

#include <csignal>

namespace fuselab::bench {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class RunCommand : public FuselabProgram {
protected:
    std::string scripted = "run -m any --patch " + scripted_worker();
};

TEST_F(RunCommand, GivesEachVerdictItsExitStatus) {
    EXPECT_EQ(json_of(scripted + " --patch-env SECONDS_EACH=0.08", 0)["verdict"], "faster");
    EXPECT_EQ(json_of(scripted + " --patch-env SECONDS_EACH=0.11", 1)["verdict"], "slower");
    EXPECT_EQ(json_of(scripted + " --patch-env SECONDS_EACH=0.1002", 0)["cells"][0]["below_delta"], true);
    EXPECT_EQ(json_of(scripted + " --max-blocks 2", 0)["verdict"], "inconclusive");
    EXPECT_EQ(json_of(scripted + " --patch-env 'ON_TIME=exit 7'", 1)["verdict"], "broken");
    EXPECT_EQ(json_of(scripted + " --env 'ON_TIME=exit 7'", 3)["cells"][1]["failed_arm"], "both");
    EXPECT_EQ(json_of(scripted + " --expect-fires norm", 3)["verdict"], "not_measured");
}

TEST_F(RunCommand, IdenticalArmsAreCalledAControl) {
    const Json run = json_of(scripted, 0);
    EXPECT_EQ(run["verdict"], "same");
    EXPECT_EQ(run["comparisons"][0]["control"], true);
    EXPECT_THAT(fuselab("show").output, HasSubstr("a control"));
}

TEST_F(RunCommand, ShowNeedsNothingButTheDatabase) {
    const Json first = json_of(scripted + " --patch-env SECONDS_EACH=0.2", 1);
    const std::string second = fuselab(scripted).output;
    std::filesystem::remove(folder.path() / "worker.sh");
    std::filesystem::rename(folder.path() / "runs.db", folder.path() / "moved.db");
    EXPECT_EQ(json_of("show 1 --db moved.db", 1), first);
    EXPECT_EQ(fuselab("--db moved.db show").output, second);
    expect_refusal("show", "there is no database");
}

TEST_F(RunCommand, FlagsWinOverAProfileInLlamaBenchsSpellings) {
    write_file(folder.path() / "p.toml",
               "ubatch = [1, 2]\nn_gen = 0\ncensus = false\n[patch_env]\nSECONDS_EACH = 0.05\n");
    const Json cells = json_of(scripted + " p.toml -ub 8,16 -fa 0 -ts=1/1 -d4 --max-blocks 1", 0)["cells"];
    ASSERT_EQ(cells.size(), 2U);
    EXPECT_EQ(cells[1]["test"], "pp512");
    EXPECT_EQ(cells[1]["tensor_split"], "1/1");
    EXPECT_EQ(cells[1]["settings"]["ubatch"], 16);
    EXPECT_EQ(cells[1]["settings"]["depth"], 4);
    EXPECT_EQ(cells[1]["settings"]["flash_attention"], false);
    EXPECT_NEAR(cells[1]["change_percent"].get<double>(), 100, 1e-6);
}

TEST_F(RunCommand, BadInputGetsOneLineAndStoresNothing) {
    write_file(folder.path() / "p.toml", "detla = 1\n");
    expect_refusal("run --patch engine:add_rms_nrom", "did you mean 'add_rms_norm'?");
    expect_refusal("run --precison 1", "did you mean '--precision'?");
    expect_refusal("run p.toml", "p.toml:1: unknown key 'detla'; did you mean 'delta'?");
    write_file(folder.path() / "p.toml", "patch = ['engine',\n'engin']\n");
    expect_refusal("run p.toml", "p.toml:2: patch: unknown kind of arm 'engin'");
    expect_refusal("run missing.toml", "cannot read missing.toml");
    expect_refusal("run ablaton", "did you mean 'ablation'?");
    expect_refusal("run model.gguf", "put -m before it");
    expect_refusal("run -z 3", "--help lists them all");
    expect_refusal("rnu", "did you mean 'run'?");
    expect_refusal("run -ts 5,5", "5/5");
    expect_refusal("run --delta", "needs a value");
    expect_refusal("run --patch egnine", "did you mean 'engine'?");
    expect_refusal("run --patch dir:.", "no llama.cpp build");
    expect_refusal("run --patch worker:./absent", "not a program");
    expect_refusal("run --base engine --patch cmd:true", "same kind of work");
    expect_refusal("run --patch cmd:true --schedule resident", "cannot stay resident");
    expect_refusal("run -m synth:tiyn:q4_0", "'tiny'");
    expect_refusal("run -m absent.gguf", "absent.gguf");
    expect_refusal("show", "there is no run");
}

TEST_F(RunCommand, TheEngineRefusesACutOffModelThatAnotherArmMayTake) {
    ASSERT_TRUE(fuselab("model make synth:tiny:q4_0 -o m.gguf").exit.succeeded());
    std::filesystem::resize_file(folder.path() / "m.gguf", 100'000);
    expect_refusal("run -m m.gguf", "m.gguf");
    EXPECT_EQ(json_of("run -m m.gguf --patch " + scripted_worker(), 0)["verdict"], "same");
}

TEST_F(RunCommand, AHangIsRecordedAndLeavesNoChild) {
    const Json run =
        json_of(scripted + " -n 0 --timeout 2s --patch-env 'ON_TIME=sleep 999 & echo $! >child; wait'", 1);
    EXPECT_EQ(run["cells"][0]["status"], "timeout");
    EXPECT_NE(kill(std::stoi(read_file(folder.path() / "child")), 0), 0);
}

TEST_F(RunCommand, AStoppedRunKeepsItsFinishedBlocks) {
    for (const int signal : {SIGINT, SIGKILL}) {
        Process lab(command(scripted + " --precision 1e-9"), ErrorStream::with_output);
        while (!lab.read_line(no_deadline).value().starts_with("round 6")) {
        }
        kill(lab.pid(), signal);
        const Exit exit = lab.wait(no_deadline);
        EXPECT_EQ(exit.code, signal == SIGINT ? 130 : 0);
        const Json run = json_of("show", 0);
        EXPECT_EQ(run["finished"], false);
        EXPECT_GE(run["cells"][1]["blocks"], 6);
    }
}

TEST_F(RunCommand, CountsDebugLinesOnRequest) {
    const Json run = json_of(scripted + " -p 0 --quick --count-log 'fused (\\w+)' --expect-fires norm"
                                        " --patch-env 'ON_TIME=echo fused norm >&2'",
                             0);
    EXPECT_EQ(run["verdict"], "passed");
    EXPECT_EQ(run["cells"][0]["launches"]["source"], "log");
    EXPECT_EQ(run["cells"][0]["blocks"], 0);
}

TEST_F(RunCommand, LinesThatARefillOfTheCachePrintsAreNotCountedForDecoding) {
    write_file(folder.path() / "recurrent.py", R"(
import json, sys
held = 0
for request in map(json.loads, sys.stdin):
    if request["op"] == "time":
        if request["position"] != held and len(sys.argv) > 1:
            print("fused prompt", file=sys.stderr, flush=True)
        held = request["position"] + request["prompt"] + request["generate"]
    replies = {"load": {"ok": True}, "time": {"seconds": 0.1}}
    print(json.dumps(replies.get(request["op"], {"error": "unsupported"})), flush=True)
)");
    const Json run =
        json_of("run --base 'worker:python3 recurrent.py' --patch 'worker:python3 recurrent.py fused'"
                " -m m -p 0 -d 64 --quick --count-log 'fused (\\w+)' --expect-fires prompt",
                1);
    EXPECT_EQ(run["verdict"], "not_fired");
}

TEST_F(RunCommand, AnExportGivesEachPatchItsOwnVerdict) {
    EXPECT_EQ(fuselab("run --base cmd:true --patch cmd:false --patch 'cmd:true 1' --max-blocks 1").exit.code,
              1);
    EXPECT_THAT(
        fuselab("export").output,
        ::testing::ContainsRegex("cmd:false[^\n]*,broken\r\n[^\n]*cmd:true 1[^\n]*,inconclusive\r\n"));
}

TEST_F(RunCommand, RunsExportedAsADatabaseKeepTheirIdentityAndLoseTheirPaths) {
    for (const char* title : {"left", "kept"}) {
        json_of(
            fmt::format("run --patch 'cmd:ls {}' --max-blocks 1 --title {}", folder.path().string(), title),
            0);
    }
    for (int time = 0; time < 2; ++time) {
        EXPECT_EQ(fuselab("export --title kept -o public/runs.db").exit.code, 0);
    }
    const Json run = json_of("show --db public/runs.db", 0);
    EXPECT_EQ(run["run"], 1);
    EXPECT_EQ(run["title"], "kept");
    EXPECT_EQ(read_file(folder.path() / "public/runs.db").find(folder.path().string()), std::string::npos);
    expect_refusal("export --as database", "name a file with -o");
}

TEST_F(RunCommand, TimesCommandsAndBenchmarks) {
    const Json commands = json_of("run --base cmd:true --patch 'cmd:true | true' --max-blocks 2", 0)["cells"];
    EXPECT_EQ(commands[0]["unit"], "seconds");
    EXPECT_EQ(commands[0]["schedule"], "launch");

    const std::string program = program_folder() / "scripted_gbench";
    const Json benchmarks = json_of("run --patch 'gbench:" + program + "' --patch-env SCALE=0.8", 0)["cells"];
    ASSERT_EQ(benchmarks.size(), 2U);
    EXPECT_EQ(benchmarks[1]["verdict"], "faster");
    EXPECT_NEAR(benchmarks[1]["patch"].get<double>(), 80e-6, 1e-12);
    EXPECT_NEAR(benchmarks[1]["change_percent"].get<double>(), 25, 1e-6);
}

const std::string briefly = " -m synth:tiny:q4_0 -t 1 -ub 16 -n 4 --check-tokens 4 ";

TEST_F(RunCommand, TheShippedProfileShowsOneKernelReplacingAnother) {
    const Json run =
        json_of("run '" SOURCE_FOLDER "/profiles/add-rms-norm.toml' -p 8 --max-blocks 1" + briefly, 0);
    EXPECT_EQ(run["expectations"][0]["status"], "holds");
    EXPECT_EQ(run["checks"][0]["status"], "passed");
    for (const Json& cell : run["cells"]) {
        EXPECT_GT(cell["launches"]["patch"]["add_rms_norm_f32"], 0);
        EXPECT_GT(cell["base"], 0);
    }
    EXPECT_EQ(json_of("run --patch engine:glu --quick --expect-fires add_rms_norm_f32 -p 0" + briefly,
                      1)["verdict"],
              "not_fired");
}

TEST_F(RunCommand, ASettingThatTheEngineRefusesFailsItsCellWhereverItStands) {
    const Json cells = json_of("run --quick -p 0 --device CPU --logical-devices 32,2" + briefly, 0)["cells"];
    EXPECT_EQ(cells[0]["failed_arm"], "both");
    EXPECT_EQ(cells[1]["status"], "ok");
    expect_refusal("run --quick -p 0 --device CPU --logical-devices 32,33" + briefly, "32");
}

TEST_F(RunCommand, ACheckThatWasAskedForAndNotRunLeavesTheRunNotMeasured) {
    EXPECT_THAT(json_of("check -p 0 --ops ADD" + briefly, 3)["warnings"].dump(),
                HasSubstr("the ops check was asked for"));
}

TEST_F(RunCommand, ACellThatNeverLoadedIsListedWithTheProcessorOfTheOthers) {
    json_of("check -p 0 --gpu-layers 0 -fa off,on" + briefly, 0);
    EXPECT_THAT(fuselab("export --format json").output, Not(HasSubstr("Unnamed")));
}

TEST_F(RunCommand, ADryRunNamesMissingFilesAndDoesNotCutASweepShort) {
    EXPECT_THAT(fuselab("run -m no.gguf --patch dir:nowhere --dry-run").output,
                AllOf(HasSubstr("no 'no.gguf'"), HasSubstr("no 'nowhere'")));
    EXPECT_GT(json_of("run --device CPU -d 0,8192 -ub 128,512 --dry-run", 0)["longest_seconds"], 25);
}

TEST_F(RunCommand, ArgumentsReachACommandThatNeedsAShell) {
    json_of(R"(run --base cmd:true --patch 'cmd:echo >heard' --patch-args "'a  b' ;c" --max-blocks 1)", 0);
    EXPECT_EQ(read_file(folder.path() / "heard"), "a  b ;c\n");
}

TEST_F(RunCommand, TwoEnginesAreTimedWithDraftsAtAStatedAcceptance) {
    const Json run =
        json_of("run --base engine:all,-delta_conv --patch engine -m synth:tiny-hybrid:q4_0 -t 1 -p 0 -n 8 "
                "--checks none --check-tokens 4 --speculate mtp:3 --max-blocks 1",
                0);
    ASSERT_EQ(run["cells"].size(), 2U);
    EXPECT_EQ(run["cells"][1]["settings"]["speculation"], "mtp:3:75%");
    EXPECT_EQ(run["cells"][1]["blocks"], 1);
    EXPECT_THAT(run["checks"].dump(), HasSubstr("drafted tokens accepted"));
}

TEST_F(RunCommand, TheAblationProfileTimesTheFusionsThatChangeSomething) {
    const Json cells = json_of("run ablation --ablate glu,moe_reduce --max-blocks 1" + briefly, 0)["cells"];
    ASSERT_EQ(cells.size(), 4U);
    for (const Json& cell : cells) {
        const bool is_glu = cell["arm"] == "engine:glu" || cell["base_arm"] == "engine:all,-glu";
        EXPECT_EQ(cell["blocks"], is_glu ? 1 : 0) << cell["base_arm"] << cell["arm"];
    }
}

} // namespace
} // namespace fuselab::bench
