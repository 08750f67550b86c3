// Real servers, each on the loopback of a network namespace that the test makes and ends.
#include "tests/bench/run/fleet/sweep_program.hpp"

#include <csignal>
#include <random>

namespace fuselab::bench {
namespace {

using testing::HasSubstr;

class RealFleet : public SweepProgram {
protected:
    /// Why the server cannot run here, or nothing.
    static std::string obstacle_to(const std::vector<std::string>& programs) {
        for (const std::string& program : programs) {
            if (!find_program(program) && !find_program("/usr/sbin/" + program)) {
                return program + " is not installed";
            }
        }
        return capture({{"unshare", "--net", "--mount", "--uts", "true"}}).exit.succeeded()
                   ? ""
                   : "it needs the right to make namespaces";
    }

    bool start_server(const std::string& script) {
        server.emplace(Command{
            {"unshare", "--net", "--mount", "--uts", "sh", SERVERS_FOLDER "/" + script, folder.path()}});
        const bool is_ready = server->read_line(deadline_in(120)) == "ready";
        EXPECT_TRUE(is_ready) << server->log();
        return is_ready;
    }

    [[nodiscard]] Command beside_server(Command client) const {
        client.arguments.insert(client.arguments.begin(),
                                {"nsenter", "--net", "--target", std::to_string(server->pid())});
        client.environment.insert({{"SLURM_CONF", path("slurm.conf")}, {"FUSELAB_LOCKS", folder.path()}});
        return client;
    }

    [[nodiscard]] Captured client(const std::string& line) const {
        return capture(beside_server(command(line)), {.deadline = deadline_in(300)});
    }

    [[nodiscard]] bool reaches_hold() const {
        return eventually([&] {
            return !held_workers().empty() &&
                   stored().cells[0].blocks.size() + stored().cells[1].blocks.size() > 0;
        });
    }

    void expect_resume_to_finish() const {
        const bench::Run before = stored();
        remove(path("hold"));
        const Captured resumed = client("run --resume");
        EXPECT_EQ(resumed.exit.code, 0) << resumed.output << resumed.errors;
        expect_whole(before, 4);
    }

    std::optional<Process> server;
};

TEST_F(RealFleet, SlurmRunsTheCellsAndResumeRetriesACancelledJob) {
    if (const std::string obstacle = obstacle_to({"slurmctld", "slurmd", "sbatch", "munged", "ip"});
        !obstacle.empty()) {
        GTEST_SKIP() << obstacle;
    }
    ASSERT_TRUE(start_server("slurm.sh"));
    EXPECT_THAT(client(sweep(4) + " --on slurm:gpo").errors, HasSubstr("no partition 'gpo'"));

    write_file(path("hold"), "");
    const auto queued = [&] {
        return std::ranges::count(
            capture(beside_server({{"squeue", "--noheader", "--states=PENDING,RUNNING"}})).output, '\n');
    };
    // One job runs, and one waits for its processors. Ctrl-C takes both off the queue.
    Process interrupted(beside_server(command(sweep(4) + " --on slurm:gpu")));
    ASSERT_TRUE(reaches_hold());
    ASSERT_TRUE(eventually([&] { return queued() == 2; }));
    kill(interrupted.pid(), SIGINT);
    EXPECT_EQ(interrupted.wait(deadline_in(300)).code, 130) << interrupted.log();
    EXPECT_EQ(queued(), 0);
    ASSERT_TRUE(held_workers_end());
    remove(path("held"));

    Process run(beside_server(command("run --resume")));
    ASSERT_TRUE(reaches_hold());
    ASSERT_TRUE(eventually([&] { return queued() == 2; }));
    const std::string environment =
        read_file("/proc/" + std::to_string(*held_workers().begin()) + "/environ");
    EXPECT_THAT(environment, HasSubstr("CUDA_VISIBLE_DEVICES=0"));
    ASSERT_TRUE(capture(beside_server({{"scancel", "--partition=gpu"}})).exit.succeeded());
    EXPECT_EQ(run.wait(deadline_in(300)).code, 3) << run.log();
    EXPECT_TRUE(held_workers_end());
    for (const Cell& cell : stored().cells) {
        EXPECT_TRUE(cell.lost()) << run.log();
    }
    expect_resume_to_finish();
    EXPECT_EQ(stored().cells[1].place, "slurm:gpu");
}

TEST_F(RealFleet, SshRunsTheCellsAndAKilledRunLeavesNothingBehind) {
    if (const std::string obstacle = obstacle_to({"sshd", "ssh", "ssh-keygen", "ip"}); !obstacle.empty()) {
        GTEST_SKIP() << obstacle;
    }
    ASSERT_TRUE(start_server("sshd.sh"));
    const std::string line =
        sweep(4) + " --ssh-option '-F ssh.conf' --title '$(touch pasted); `touch pasted`' --on ssh:dead";
    const Captured unreachable = client(line + " --db dead.db");
    EXPECT_EQ(unreachable.exit.code, 3);
    EXPECT_THAT(unreachable.output, AllOf(HasSubstr("job lost"), HasSubstr("Connection refused")));

    write_file(path("hold"), "");
    Process run(beside_server(command(line + " --on ssh:box")));
    ASSERT_TRUE(reaches_hold());
    kill(run.pid(), SIGKILL);
    run.wait(no_deadline);
    EXPECT_TRUE(held_workers_end());
    expect_resume_to_finish();
    EXPECT_EQ(stored().cells[0].place, "ssh:box");
    EXPECT_THAT(stored().warnings, testing::Contains(HasSubstr("ssh:dead was left out")));
    EXPECT_FALSE(exists(path("pasted")));
}

TEST_F(RealFleet, LlamaCppIsSplitOverTwoLavapipeDevices) {
    const std::filesystem::path data = environment_value("FUSELAB_TEST_DATA").value_or("");
    const std::filesystem::path driver = data / "lavapipe/share/vulkan/icd.d/lvp_icd.x86_64.json";
    if (!exists(driver) || !exists(data / "llama-9222")) {
        GTEST_SKIP() << "needs conda-forge's mesa-lavapipe and llama.cpp 9222 in $FUSELAB_TEST_DATA";
    }
    Command start = command("run -m synth:tiny:q4_0 -p 0 -n 2 -t 1 -fa off --device Vulkan1/Vulkan0 -ts 1/1 "
                            "--max-blocks 1 --series total "
                            "--checks none --no-census --env GGML_VK_VISIBLE_DEVICES=0,0 --base-env "
                            "GGML_VK_DISABLE_FUSION=1 --timeout 10m --format json");
    start.arguments.insert(start.arguments.end(), {"--patch", "dir:" + (data / "llama-9222").string()});
    start.environment.insert({{"VK_ICD_FILENAMES", driver},
                              {"LP_NUM_THREADS", "1"},
                              {"FUSELAB_LOCKS", folder.path()},
                              {"MESA_SHADER_CACHE_DIR", path("shaders")}});
    const Captured result = capture(start);
    ASSERT_EQ(result.exit.code, 0) << result.output << result.errors;
    const Json cell = Json::parse(result.output)["cells"][0];
    EXPECT_EQ(cell["loaded"]["base"]["devices"], "Vulkan1/Vulkan0"); // where the weights really are
    EXPECT_EQ(cell["loaded"]["patch"]["devices"], "Vulkan1/Vulkan0");
    EXPECT_GT(cell["patch"], 0);
}

/// The highest round that a run's progress has announced for each of the two cells.
void note_announced(const std::string& line, std::array<std::size_t, 2>& rounds) {
    if (line.starts_with("round ")) {
        rounds.at(line.find("ubatch=2") == std::string::npos ? 0 : 1) = std::stoul(line.substr(6));
    }
}

// A moment is a number of lines of progress and then a delay, so the kills spread over the sweep on any
// machine.
TEST_F(RealFleet, TwentyKillsLoseNoBlockAndCountNoneTwice) {
    const std::string line = sweep(1'000'000) + " --time 10h"; // under a limit its cells take turns
    std::mt19937 random(6);
    bench::Run before;
    std::array<std::size_t, 2> announced{};
    for (int kills = 0; kills < 20; ++kills) {
        Command start = command(line + " --resume");
        start.environment["TMPDIR"] = folder.path(); // for the scratch folders that a kill leaves
        Process run(start, ErrorStream::with_output);
        for (auto lines = random() % 5; lines > 0; --lines) {
            note_announced(run.read_line(no_deadline).value_or(""), announced);
        }
        pause_for(static_cast<double>(random() % 40'000) * 1e-6);
        kill(run.pid(), SIGKILL);
        while (const auto last_words = run.read_line(no_deadline)) {
            note_announced(*last_words, announced);
        }
        run.wait(no_deadline);
        if (announced[0] > 0) {
            const bench::Run now = stored();
            expect_kept(before, now);
            EXPECT_GE(now.cells[0].blocks.size(), announced[0]);
            EXPECT_GE(now.cells[1].blocks.size(), announced[1]);
            before = now;
        }
    }
    const std::size_t blocks = std::max(stored().cells[0].blocks.size(), stored().cells[1].blocks.size()) + 1;
    json_of("run --resume --max-blocks " + std::to_string(blocks), 0);
    expect_whole(before, blocks);
    // Each block of a cell has the next seed, which the worker writes into its time.
    for (const Cell& cell : stored().cells) {
        for (int seed = 1; const Block& block : cell.blocks) {
            EXPECT_DOUBLE_EQ(block.slices.front().base, std::stod("0.1" + std::to_string(seed++) + "9"));
        }
    }
}

} // namespace
} // namespace fuselab::bench
