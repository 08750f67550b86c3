// Runs with chosen results, and a database to keep them in.
#pragma once

#include "bench/measure/stats/stopping_rule.hpp"
#include "bench/store/results.hpp"
#include "bench/store/store.hpp"
#include "bench/system/files.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

namespace fuselab::bench {

/// Six rounds of a base at `speed` tokens/s and a patch that is `percent` faster, give or take 0.02%.
inline void time_cell(Cell& cell, double speed, double percent) {
    cell.blocks.clear();
    for (const double noise : {2e-4, -2e-4, 1e-4, -1e-4, 0.0, 0.0}) {
        const double seconds = cell.test.tokens() / speed;
        cell.blocks.push_back({.slices = {{seconds, seconds / (1 + percent / 100) * (1 + noise)}},
                               .work = 1.0 * cell.test.tokens()});
    }
    cell.judgement = rule_after(cell.blocks, {}).judgement();
}

/// pp512 unchanged at 10,000 tokens/s, and tg128 `percent` above 300.
inline Run paired_run(const std::string& gpu, double percent, const std::string& branch = "fuse") {
    Run run{.command_line = {"fuselab", "run", "--patch", "git:" + branch},
            .machine = {{"host", "rack"}, {"cpu", "Epyc"}},
            .finished = true};
    run.arms = {
        {.text = "git:aaaaaaa", .family = Family::llama_cpp, .facts = {{"commit", std::string(40, 'a')}}},
        {.text = "git:" + branch, .family = Family::llama_cpp, .facts = {{"commit", std::string(40, 'b')}}}};
    const Properties loaded{
        {"gpu", gpu}, {"devices", std::string("CUDA0")}, {"weight_bytes", std::int64_t{4'000'000'000}}};
    for (const Test& test : {Test{.prompt = 512}, Test{.generate = 128}}) {
        run.cells.push_back(
            {.id = static_cast<int>(run.cells.size()) + 1,
             .arms = {0, 1},
             .model = "/models/llama-8b.Q4_K_M.gguf",
             .test = test,
             .settings = {{"cache_type_k", std::string("f16")}, {"split_mode", std::string("layer")}},
             .loaded = {loaded, loaded}});
    }
    time_cell(run.cells[0], 10'000, 0);
    time_cell(run.cells[1], 300, percent);
    run.cells[1].census = {{"cupti", 2, {{"add", 130}, {"norm", 130}, {"mat_vec", 450}}},
                           {"cupti", 2, {{"add_norm", 130}, {"mat_vec", 450}}}};
    return run;
}

inline void fail_cell(Cell& cell) {
    cell.blocks.clear();
    cell.judgement.reset();
    cell.loaded = {};
    cell.failures.patch = {Status::out_of_memory, "cudaMalloc failed", "the log's end"};
}

class StoredRuns : public testing::Test {
protected:
    StoredRuns() { store.database().script("PRAGMA synchronous = OFF"); }

    /// Each starts a day after the one before, unless it says when.
    std::int64_t keep(bench::Run run) {
        run.started = run.started.empty() ? fmt::format("2026-03-{:02}T09:30:00Z", ++days_) : run.started;
        store.save(run);
        return run.id;
    }

    std::vector<Result> results(const ResultFilter& filter = {}) {
        return list_results(store.database(), ids_of(find_runs(store.database(), filter)), filter);
    }

    ScratchFolder folder;
    Store store{folder.path() / "runs.db"};

private:
    int days_ = 0;
};

} // namespace fuselab::bench
