#include "tests/bench/run/fleet/sweep_program.hpp"

#include <csignal>
#include <list>

namespace fuselab::bench {
namespace {

using testing::HasSubstr;

class Sweeps : public SweepProgram {
protected:
    [[nodiscard]] Captured with_gpus(const std::string& line, EnvironmentChanges more = {}) const {
        Command start = command(line);
        start.environment.merge(more);
        start.environment.insert({{"LD_LIBRARY_PATH", program_folder() / "../scripted_nvidia"},
                                  {"CUDA_VISIBLE_DEVICES", std::nullopt},
                                  {"FUSELAB_LOCKS", folder.path()}});
        return capture(start);
    }
};

TEST_F(Sweeps, AfterCtrlCOrAKillNoChildLivesAndResumeGoesOn) {
    for (const auto& [signal, more] : {std::pair{SIGINT, ""}, {SIGKILL, ""}, {SIGKILL, " --parallel"}}) {
        remove(path("runs.db"));
        remove(path("held"));
        write_file(path("hold"), "");
        Process run(command(sweep(4) + more));
        ASSERT_TRUE(eventually([&] { return !held_workers().empty() && !stored().cells[0].blocks.empty(); }));
        expect_refusal("run --resume", "still going on");
        kill(run.pid(), signal);
        run.wait(no_deadline);
        EXPECT_TRUE(held_workers_end());
        const bench::Run before = stored();
        EXPECT_FALSE(before.finished);

        remove(path("hold"));
        EXPECT_THAT(json_of("run --resume", 0)["warnings"].dump(), testing::Not(HasSubstr("interrupted")));
        expect_whole(before, 4);
    }
}

TEST_F(Sweeps, ResumeRefusesWhatHasChanged) {
    write_file(path("any"), "a model");
    json_of(sweep(1) + " --resume", 0); // with nothing to resume, it starts
    const bench::Run before = stored();
    expect_refusal(sweep(1) + " --resume --patch-env A=1", "--patch-env has changed");
    expect_refusal("run --resume -ub 4", "--ubatch has changed");
    expect_refusal("run --resume 7", "there is no run 7");

    write_file(path("steady.sh"), "exit 1");
    expect_refusal("run --resume", "steady.sh has changed");
    json_of(sweep(2) + " --resume", 0);
    expect_whole(before, 2);

    write_file(path("any"), "another model");
    expect_refusal("run --resume 1", "the model any has changed");
}

// A limit on the size of files fails writes as a full disk does, and needs no mount.
TEST_F(Sweeps, AFullDiskLosesNoBlock) {
    json_of(sweep(1), 0);
    const bench::Run before = stored();
    Command cramped = command("run --resume --max-blocks 100000");
    cramped.arguments.insert(cramped.arguments.begin(),
                             {"prlimit", "--fsize=" + std::to_string(file_size(path("runs.db")))});
    const Captured result = capture(cramped);
    EXPECT_EQ(result.exit.code, 3);
    EXPECT_THAT(result.errors, HasSubstr("--resume 1 goes on"));
    const bench::Run full = stored();
    expect_kept(before, full);
    EXPECT_THAT(result.errors,
                testing::Not(HasSubstr("round " + std::to_string(full.cells[0].blocks.size() + 1) + ",")));
    json_of("run --resume --max-blocks 2", 0);
    expect_kept(full, stored());
    EXPECT_EQ(stored().cells[1].blocks.size(), 2);
}

TEST_F(Sweeps, FourProcessesWriteOneDatabaseAndMergingItTwiceAddsNothing) {
    const std::string line = sweep(3);
    std::list<Process> runs;
    for (int i = 0; i < 4; ++i) {
        runs.emplace_back(command(line));
    }
    for (Process& run : runs) {
        EXPECT_TRUE(run.wait(no_deadline).succeeded()) << run.log();
    }
    EXPECT_EQ(Database(path("runs.db")).integer("SELECT count(*) FROM blocks"), 4 * 2 * 3);

    EXPECT_EQ(json_of("merge runs.db --db all.db", 0)["added"], 4);
    EXPECT_EQ(json_of("merge runs.db all.db --db all.db", 0)["added"], 0);
    EXPECT_EQ(json_of("show 3 --db all.db", 0), json_of("show 3", 0));
    expect_refusal("merge steady.sh", "not a database");
    expect_refusal("merge absent.db", "there is no database");
}

TEST_F(Sweeps, CellsOnSeparateDevicesRunSideBySide) {
    write_file(path("hold"), "");
    Command start = command(sweep(3) + " --device A0,A1 --parallel");
    start.environment["FUSELAB_LOCKS"] = folder.path();
    Process run(start);
    ASSERT_TRUE(eventually([&] { return held_workers().size() == 2; }));
    EXPECT_TRUE(stored().cells[1].blocks.empty()); // it waits for the first cell's device
    remove(path("hold"));
    EXPECT_TRUE(run.wait(no_deadline).succeeded()) << run.log();
    expect_whole({}, 3);
}

TEST_F(Sweeps, EveryBlockHasItsCardsConditionsAndAHogIsNamed) {
    const Captured result =
        with_gpus(sweep(2) + " --device CUDA1 --wait 0 --format json", {{"SCRIPTED_NVML_HOG", "90"}});
    const Json run = Json::parse(result.output);
    EXPECT_EQ(run["cells"][0]["blocks"], 2);
    EXPECT_EQ(run["cells"][0]["conditions"][0]["gpu"], "Scripted A");
    EXPECT_EQ(run["cells"][0]["conditions"][0]["throttled_blocks"], 2);
    EXPECT_THAT(run["warnings"].dump(),
                AllOf(HasSubstr("90% busy with process 5000002"), HasSubstr("throttled")));
    EXPECT_EQ(stored().cells[1].blocks[1].conditions.at(0).joules, 5);
}

TEST_F(Sweeps, DoctorListsCardsAndWhatTheyDoNotTell) {
    const Json gpus = Json::parse(with_gpus("doctor --format json").output)["gpus"];
    EXPECT_EQ(gpus[0]["device"], "CUDA1");
    EXPECT_EQ(gpus[0]["cannot_read"], Json::array());
    EXPECT_EQ(gpus[1]["power_watts"], nullptr);
    EXPECT_THAT(with_gpus("doctor", {{"SCRIPTED_NVML_STATUS", "18"}}).output, HasSubstr("reboot"));
}

TEST_F(Sweeps, CalibrateOutlastsAVerdict) {
    const Json cell =
        json_of("calibrate " + scripted_worker() + " -m any -p 0 --max-blocks 6 --time 1h", 0)["cells"][0];
    EXPECT_EQ(cell["blocks"], 6);
    EXPECT_EQ(cell["noise_percent"], 0);
    EXPECT_EQ(cell["schedule"], "resident");
}

TEST_F(Sweeps, TheShippedProfilesListTheirCellsAndStartNothing) {
    for (const auto& [name, cells] :
         {std::pair{"one-gpu", 8}, {"multi-gpu", 14}, {"long-context", 16}, {"gate", 2}, {"arc", 6}}) {
        const Json plan =
            json_of(std::string("run --dry-run '" SOURCE_FOLDER "/profiles/") + name + ".toml'", 0);
        EXPECT_EQ(plan["cells"].size(), cells) << name;
        EXPECT_GT(plan["estimated_seconds"], 0);
    }
    EXPECT_TRUE(is_empty(folder.path()));
}

TEST_F(Sweeps, ASplitThatTheMachineLacksOrCannotHoldIsAResult) {
    const Json cells = json_of("run -m synth:tiny:q4_0 -p 0 -n 2 -t 1 -ngl 0 --logical-devices 2 -ts "
                               "1/1,1/1/1 --memory-cap 1GiB,64KiB "
                               "--quick --checks none",
                               0)["cells"];
    EXPECT_EQ(cells[0]["status"], "ok");
    EXPECT_EQ(cells[1]["status"], "unsupported");
    EXPECT_EQ(cells[2]["status"], "out_of_memory");
    EXPECT_EQ(cells[2]["failed_arm"], "both");
}

TEST_F(Sweeps, APlaceMustBeOne) {
    expect_refusal("run --on ssh:-v", "is not a place");
    expect_refusal("run --on slrum:gpu", "slurm");
}

} // namespace
} // namespace fuselab::bench
