#include "engine/backends/cpu/thread_pool.hpp"

#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <numeric>

namespace fuselab::engine::cpu {
namespace {

TEST(CpuThreadPool, EachPhaseSeesAllOfTheOneBefore) {
    ThreadPool pool(4);
    std::array<std::vector<std::int64_t>, 2> cells = {std::vector<std::int64_t>(37, 1),
                                                      std::vector<std::int64_t>(37)};
    std::vector<Phase> phases;
    phases.reserve(10);
    for (int index = 0; index < 10; ++index) {
        phases.push_back({37, [&, index](std::int64_t item, std::byte*) {
                              const auto& before = cells[index % 2];
                              cells[1 - index % 2][item] =
                                  std::accumulate(before.begin(), before.end(), 37L) / 37;
                          }});
    }
    pool.prepare(phases);
    for (int run = 0; run < 200; ++run) {
        pool.run(phases);
    }
    EXPECT_EQ(cells[0], std::vector<std::int64_t>(37, 2001));
}

TEST(CpuThreadPool, RunsDoEachItemOnce) {
    ThreadPool pool(3);
    for (const std::int64_t items : {1, 2, 5, 64, 1000}) {
        std::vector<int> times(items);
        const std::array phases = {Phase{.items = items,
                                         .work = [&](std::int64_t item, std::byte*) { ++times.at(item); },
                                         .in_runs = true}};
        pool.prepare(phases);
        for (int run = 0; run < 100; ++run) {
            pool.run(phases);
        }
        EXPECT_EQ(times, std::vector(items, 100));
    }
}

int running_threads() {
    int running = 0;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string status;
        std::getline(std::ifstream(task.path() / "stat"), status);
        running += status.find(") R ") != std::string::npos ? 1 : 0;
    }
    return running;
}

TEST(CpuThreadPool, SleepsWhenIdle) {
    ThreadPool pool(3);
    const std::array phases = {Phase{100, [](std::int64_t, std::byte*) {}}};
    pool.prepare(phases);
    pool.run(phases);
    for (int attempt = 0; attempt < 6000 && running_threads() > 1; ++attempt) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    EXPECT_LE(running_threads(), 1);
}

} // namespace
} // namespace fuselab::engine::cpu
