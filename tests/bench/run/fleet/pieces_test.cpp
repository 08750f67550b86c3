#include "bench/core/conditions_summary.hpp"
#include "bench/run/fleet/frames.hpp"
#include "bench/run/fleet/lifeline.hpp"
#include "bench/run/fleet/slurm_needs.hpp"
#include "bench/run/fleet/subrun.hpp"
#include "bench/store/transfer.hpp"
#include "bench/system/files.hpp"
#include "bench/system/own_environment.hpp"
#include "tests/bench/store/sample_run.hpp"

#include <gmock/gmock.h>

namespace fuselab::bench {
namespace {

using testing::Contains;
using testing::ElementsAre;

TEST(Frames, SurviveAnyCutAndALoginBanner) {
    const std::vector<Frame> sent{{FrameKind::hello, "box"},
                                  {FrameKind::done, std::string("\0\nfuselab-frame x", 17)}};
    FrameReader reader;
    std::vector<Frame> received;
    for (const char byte : "Welcome!" + encode(sent[0]) + encode(sent[1])) {
        reader.feed({&byte, 1});
        if (const auto frame = reader.next()) {
            received.push_back(*frame);
        }
    }
    EXPECT_EQ(received, sent);
    EXPECT_EQ(reader.noise(), "Welcome!\n");
    reader.feed("\nfuselab-frame done -4\n");
    EXPECT_THROW(reader.next(), Error);
}

TEST(Frames, EndlessNoiseIsNotKept) {
    FrameReader reader;
    for (int chunk = 0; chunk < 100; ++chunk) {
        reader.feed(std::string(50'000, 'x'));
        EXPECT_FALSE(reader.next());
    }
    EXPECT_LE(reader.noise().size(), 1U << 17U);
    reader.feed(encode({FrameKind::hello, "box"}));
    EXPECT_EQ(reader.next(), (Frame{FrameKind::hello, "box"}));
}

TEST(Subruns, AllOfARunTravels) {
    bench::Run run = sample_run();
    run.id = 1;
    run.origin = {{"model=a b"}, "/here", {{"the model a b", "1 2"}}, {{"box:/lib", "33"}}};
    Cell& cell = run.cells[0];
    cell.plan = {Schedule::launch, Series::trimmed, 2, 3, 4};
    cell.is_control = cell.checked = true;
    cell.place = "ssh:box";
    cell.host = "box";
    cell.blocks[0].conditions = {
        {"GPU-b", "B", "1", 1980, 2619, 61, 350, 700, 2, {{Throttle::power}}, {{"Xorg (7)"}}}, {"GPU-a"}};
    run.cells[1].failures.base->lost = true;
    EXPECT_EQ(unpack(pack(run)), run);
    EXPECT_THROW(unpack("no database at all, though long enough to have a header"), Error);
}

TEST(Subruns, HaveTheirShareOfAlphaAndReportEachBlockOnce) {
    bench::Run run = sample_run();
    const std::vector<std::size_t> cells{0};
    bench::Run subrun = make_subrun(run, cells);
    EXPECT_EQ(subrun.alpha, run.alpha / 2);
    Reporter reporter(subrun);
    subrun.cells[0].blocks.push_back({Side::base, {{1, 2}}, 128});
    for (int report = 0; report < 2; ++report) {
        absorb(run, cells, unpack(pack(reporter.report(subrun))), "box");
    }
    EXPECT_EQ(run.cells[0].blocks, subrun.cells[0].blocks);
    EXPECT_EQ(run.cells[0].judgement, subrun.cells[0].judgement);
    EXPECT_EQ(run.checks.size(), 1);
}

TEST(Lifeline, ABatchJobGivesUpWhenThePulseStands) {
    const ScratchFolder folder;
    PulseWatch watch(folder.path());
    Pulse(folder.path()).beat();
    int looks = 0;
    while (watch.is_alive()) {
        ++looks;
    }
    EXPECT_EQ(looks, PulseWatch::patience_looks);
}

TEST(Slurm, IsAskedForTheGpusThatACellNames) {
    const Partition partition = parse_partition("64 gpu:h100:8(S:0-1)\n4 (null)\n");
    const auto needs = [&](const Settings& settings) {
        return slurm_needs({.cells = {{.settings = settings}}}, partition);
    };
    using namespace std::string_literals;
    EXPECT_THAT(needs({}), ElementsAre("--nodes=1", "--ntasks=1", "--cpus-per-task=4", "--gres=gpu:1"));
    EXPECT_THAT(needs({{"devices", "CUDA2/CUDA0"s}}), Contains("--gres=gpu:3"));
    EXPECT_THAT(needs({{"tensor_split", "1/1/1/0.05"s}}), Contains("--gres=gpu:4"));
    EXPECT_THAT(needs({{"tensor_split", "1/1"s}, {"logical_devices", std::int64_t{2}}}),
                Contains("--gres=gpu:1"));
    EXPECT_EQ(needs({{"devices", "CPU"s}}).size(), 3);
    EXPECT_THROW(require_slurms_devices({.arms = {{.environment = {{"CUDA_VISIBLE_DEVICES", "0"}}}}}), Error);
}

TEST(Slurm, TheUsersVariablesAreNotOverridden) {
    const auto needs_with = [](const char* name, const char* value) {
        const ScopedEnvironment changed(EnvironmentChanges{{name, value}});
        return slurm_needs({.cells = {Cell{}}}, {.processors = 1, .has_gpus = true}).back();
    };
    EXPECT_EQ(needs_with("SBATCH_GRES", "gpu:h100:2"), "--cpus-per-task=1");
    EXPECT_EQ(needs_with("SBATCH_GPUS", "2"), "--cpus-per-task=1");
    EXPECT_EQ(needs_with("SBATCH_GRES", "scratch:10G"), "--gres=gpu:1,scratch:10G");
}

TEST(Energy, IsPowerTimesTheTimedSecondsOfAToken) {
    Cell cell = sample_run().cells[0];
    EXPECT_FALSE(joules_per_token(cell));
    cell.blocks[0].conditions = {{.uuid = "a", .joules = 600, .seconds = 2},
                                 {.uuid = "b", .joules = 200, .seconds = 2}};
    cell.blocks[1].conditions = {{.uuid = "a", .joules = 70, .seconds = 0.01}}; // too short to trust
    EXPECT_DOUBLE_EQ(*joules_per_token(cell), 400 * 0.9 / 256);
    EXPECT_EQ(summarize_conditions(cell).at(0).mean_power_watts, 300);
}

} // namespace
} // namespace fuselab::bench
