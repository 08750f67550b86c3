#include "bench/store/store.hpp"
#include "bench/system/files.hpp"
#include "tests/bench/store/sample_run.hpp"

#include <gmock/gmock.h>

#include <array>

namespace fuselab::bench {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// As a sweep does it: the cells first, then block by block.
Run stored_sample(Store& store) {
    Run run = sample_run();
    Cell& cell = run.cells.front();
    const std::vector<Block> blocks = std::exchange(cell.blocks, {});
    store.save(run);
    for (const Block& block : blocks) {
        cell.blocks.push_back(block);
        store.add_block(run, cell);
    }
    store.save(run);
    return run;
}

class Stored : public ::testing::Test {
protected:
    void expect_refused_untouched(const std::string& cause) const {
        const std::string before = read_file(file);
        EXPECT_THAT([&] { Store{file}; }, ThrowsMessage<Error>(HasSubstr(cause)));
        EXPECT_EQ(read_file(file), before);
    }

    ScratchFolder folder;
    std::filesystem::path file = folder.path() / "runs é.db";
};

TEST_F(Stored, ARunComesBackWhole) {
    Store store(file);
    const auto first = stored_sample(store);
    const auto second = stored_sample(store);
    EXPECT_EQ(Store(file).load(1), first);
    EXPECT_EQ(Store(file).load(std::nullopt), second);
    EXPECT_EQ(second.id, 2);
    EXPECT_THAT([&] { return store.load(3); }, ThrowsMessage<Error>(HasSubstr("its last run is 2")));
}

TEST_F(Stored, KernelTimesComeBackWhereThereAreAny) {
    Store store(file);
    auto run = sample_run();
    run.cells.front().census->base.times = {{"norm<1|2>", 5'000'000'000}, {"same", 0}};
    store.save(run);
    EXPECT_EQ(store.load(run.id).cells.front().census, run.cells.front().census);
}

TEST_F(Stored, ABlockIsNeverThereTwiceOrInPart) {
    Store store(file);
    const auto run = stored_sample(store);
    EXPECT_THROW(store.add_block(run, run.cells.front()), Error);
    EXPECT_EQ(store.load(run.id), run);
    store.discard(run);
    EXPECT_EQ(store.database().integer("SELECT count(*) FROM slices"), 0);
}

TEST_F(Stored, SavingACellCostsTheSameInARunOfAnySize) {
    const auto steps_with = [](int cells) {
        Store store(Database::in_memory("of any size"));
        auto run = sample_run();
        for (int id = 3; id <= cells; ++id) {
            run.cells.push_back(run.cells.front());
            run.cells.back().id = id;
            run.checks.push_back({.cell = id});
        }
        store.save(run);
        run.cells[0].why_not_timed = "changed";
        run.checks[0].summary = "changed";
        run.checks.push_back({.cell = 1});
        run.arms[1].files["/new/library"] = "33";
        const std::int64_t before = store.database().steps();
        store.save_cells(run, std::array<std::size_t, 1>{0});
        const std::int64_t steps = store.database().steps() - before;
        EXPECT_EQ(store.load(run.id), run);
        return steps;
    };
    EXPECT_LE(steps_with(100), steps_with(10));
}

TEST_F(Stored, ANewerDatabaseIsRefused) {
    Store(file).database().script("PRAGMA user_version = 9999");
    expect_refused_untouched("newer");
}

TEST_F(Stored, AnotherProgramsDatabaseIsRefused) {
    Database(file).script("CREATE TABLE llama_bench (avg_ts REAL)");
    expect_refused_untouched("another program");
}

TEST_F(Stored, AFileThatIsNoDatabaseIsRefused) {
    write_file(file, std::string(4096, 'x'));
    expect_refused_untouched("not a database");
}

TEST_F(Stored, ADamagedFileIsNeverWrittenTo) {
    {
        Store store(file);
        stored_sample(store);
    }
    const std::string whole = read_file(file);
    const auto page_bytes = static_cast<std::size_t>(*Database(file).integer("PRAGMA page_size"));
    std::vector<std::string> damaged{whole.substr(0, whole.size() - page_bytes)};
    for (std::size_t page = page_bytes; page < whole.size(); page += page_bytes) {
        damaged.push_back(std::string(whole).replace(page, page_bytes, page_bytes, '\xff'));
    }
    for (const std::string& bytes : damaged) {
        write_file(file, bytes);
        auto run = sample_run();
        EXPECT_THAT([&] { Store(file).save(run); }, ThrowsMessage<Error>(HasSubstr("is damaged")));
        EXPECT_TRUE(read_file(file) == bytes);
    }
}

TEST_F(Stored, ADamagedRunIsCalledSo) {
    Store store(file);
    stored_sample(store);
    store.database().script("UPDATE cells SET settings = '{', patch_arm = 9");
    EXPECT_THAT([&] { return store.load(1); }, ThrowsMessage<Error>(HasSubstr("damaged")));
}

} // namespace
} // namespace fuselab::bench
