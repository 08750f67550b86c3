// A database that others read, merge into or mount while a run writes to it.
#include "bench/store/lookups.hpp"
#include "bench/store/run_claim.hpp"
#include "bench/store/transfer.hpp"
#include "bench/system/files.hpp"
#include "tests/bench/store/sample_run.hpp"

#include <gmock/gmock.h>
#include <sqlite3.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <future>

namespace fuselab::bench {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;

class Shared : public ::testing::Test {
protected:
    static bench::Run saved_in(Store& store) {
        bench::Run run = sample_run();
        store.save(run);
        return run;
    }

    static void add_round(Store& store, bench::Run& run, double seconds = 1) {
        run.cells[0].blocks.push_back({Side::base, {{seconds, 2}}, 128});
        store.add_block(run, run.cells[0]);
    }

    /// As in a pager: a query has given its first row, and is left there.
    void while_a_query_is_open(const std::function<void()>& work) const {
        Database(file).for_each("SELECT 1 FROM sqlite_master LIMIT 1", {}, [&](Row&) { work(); });
    }

    [[nodiscard]] bool has_log() const { return read_file(file).at(18) == 2; }

    ScratchFolder folder;
    std::filesystem::path file = folder.path() / "runs ?#%41.db";
    std::filesystem::path other = folder.path() / "other.db";
};

TEST_F(Shared, OnALocalDiskARunGoesOnUnderAnOpenQuery) {
    static_cast<void>(Store(Database(file, Disk::local)));
    bench::Run run;
    while_a_query_is_open([&] {
        Store store(Database(file, Disk::local));
        run = saved_in(store);
        add_round(store, run);
    });
    EXPECT_EQ(Store(file).load(1), run);
}

TEST_F(Shared, TheFileAloneHasEachRoundAsItEnds) {
    Store store(file);
    bench::Run run = saved_in(store);
    add_round(store, run);
    copy_file(file, other);
    EXPECT_EQ(Store(other).load(1), run);
}

TEST_F(Shared, OnANetworkDiskThereIsNoLogAndARunWaitsForAnOpenQuery) {
    Store store(Database(file, Disk::shared));
    bench::Run run = saved_in(store);
    std::future<void> round;
    while_a_query_is_open([&] {
        round = std::async(std::launch::async, [&] { add_round(store, run); });
        EXPECT_EQ(round.wait_for(std::chrono::milliseconds(100)), std::future_status::timeout);
    });
    round.get();
    EXPECT_EQ(Store(Database(file, Disk::local)).load(1),
              run); // as the machine that exports the disk sees it
    EXPECT_FALSE(has_log());
}

TEST_F(Shared, AFileThatIsCopiedToANetworkDiskGivesUpItsLogWithoutSharingMemory) {
    {
        Store store(Database(file, Disk::local));
        saved_in(store);
    }
    {
        Database reader(file, Disk::shared);
        EXPECT_EQ(reader.integer("SELECT count(*) FROM runs"), 1);
        EXPECT_FALSE(std::filesystem::exists(file.string() + "-shm"));
    }
    EXPECT_TRUE(has_log());
    Store first(Database(file, Disk::shared));
    Store second(Database(file, Disk::shared));
    EXPECT_EQ(saved_in(second).id, 2);
    EXPECT_EQ(saved_in(first).id, 3);
    EXPECT_FALSE(has_log());
    EXPECT_EQ(disk_of("/proc/runs.db"), Disk::shared);
}

TEST_F(Shared, AFileInAFolderThatCannotBeWrittenIsRead) {
    {
        Store store(file);
        saved_in(store);
    }
    permissions(folder.path(), std::filesystem::perms(0555));
    const auto read_as_another = [&] {
        constexpr uid_t nobody = 65534;
        const bool is_plain_user = geteuid() != 0 || seteuid(nobody) == 0;
        std::_Exit(is_plain_user && Store(file).load(1).title == sample_run().title ? 0 : 1);
    };
    EXPECT_EXIT(read_as_another(), testing::ExitedWithCode(0), "");
}

TEST_F(Shared, AMergeAddsUpdatesAndLeavesAlone) {
    Store here(file);
    Store there(other);
    saved_in(here);
    bench::Run theirs = saved_in(there);
    const auto merges_as = [&](Merged outcome) {
        Store copy = read_store(other);
        EXPECT_THAT(merge(here, copy), ElementsAre(Field(&MergedRun::outcome, outcome)));
    };
    merges_as(Merged::added);
    merges_as(Merged::present);

    add_round(there, theirs);
    {
        const RunClaim resumed(file, 2); // whose next round would collide with the merged one
        merges_as(Merged::running);
    }
    merges_as(Merged::updated);
    bench::Run ours = here.load(2);
    EXPECT_EQ(ours.cells, theirs.cells);

    add_round(there, theirs, 3);
    add_round(here, ours, 5);
    merges_as(Merged::diverged);
    EXPECT_EQ(here.load(2), ours);
}

TEST_F(Shared, ASourceWithADamagedRunAddsNothing) {
    Store here(file);
    Store there(Database::in_memory("there"));
    for (int count = 0; count < 70; ++count) {
        saved_in(there);
    }
    there.database().script("UPDATE cells SET patch_arm = 9 WHERE run = 70");
    EXPECT_THROW(merge(here, there), Error);
    EXPECT_EQ(here.database().integer("SELECT count(*) FROM runs"), 0);
}

TEST_F(Shared, AMergeAndADryRunHoldLittleOfALargeFileInMemory) {
    constexpr std::int64_t most_bytes = 12 << 20;
    bench::Run run = sample_run();
    run.title.resize(most_bytes / 100, 'x');
    Store there(other);
    there.database().transaction(Database::Access::write, [&] {
        for (int count = 0; count < 200; ++count) {
            run.id = 0;
            there.save(run);
        }
    });
    Store here(file);
    sqlite3_memory_highwater(1);
    Store copy = read_store(other);
    EXPECT_EQ(merge(here, copy).size(), 200);
    EXPECT_THAT(earlier_figures(other, run), ElementsAre(run.cells[0].figures().base, std::nullopt));
    EXPECT_LT(sqlite3_memory_highwater(0), most_bytes);
}

} // namespace
} // namespace fuselab::bench
