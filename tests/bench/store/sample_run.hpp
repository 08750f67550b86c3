// A run with something in every field, and names that would break careless SQL or markdown.
#pragma once

#include "bench/core/run.hpp"

namespace fuselab::bench {

inline Run sample_run() {
    const Settings settings{{"ubatch", std::int64_t{512}},
                            {"flash_attention", true},
                            {"ratio", 0.5},
                            {"cache_type_k", std::string("f16")}};
    const Properties loaded{{"devices", std::string("CUDA0")}, {"gpu", std::string("Test GPU")}};
    const Cell timed{.id = 1,
                     .arms = {0, 1},
                     .model = "/models/o'brien; DROP TABLE runs.gguf",
                     .test = {.generate = 128},
                     .settings = settings,
                     .loaded = {loaded, loaded},
                     .costs = {{{CostKind::load, 1.5}, {CostKind::energy, 2}}, {{CostKind::load, 1.25}}},
                     .schedule = ScheduleChoice{Schedule::resident, "as asked"},
                     .census = {{{"cupti", 32, {{"norm<1|2>", 2080}, {"same", 32}}, true},
                                 {"cupti", 32, {{"add_norm", 2048}, {"norm<1|2>", 32}, {"same", 32}}, true}}},
                     .blocks = {{Side::patch, {{0.25, 0.2}, {0.25, 0.2}}, 128},
                                {Side::base, {{0.25, 0.2}, {0.25, 0.2}}, 128}},
                     .judgement = {{.verdict = Verdict::faster,
                                    .settled = true,
                                    .decided_by = Series::trimmed,
                                    .total = {24.5, std::nullopt},
                                    .trimmed = {{25, {{24.25, 25.75}}}},
                                    .base_stalls = 1,
                                    .patch_stalls = 2,
                                    .long_blocks_only = true}}};
    const Failure full{Status::out_of_memory, "it exited with status 1",
                       "```\nCUDA error: \x1b[31mout of memory"};
    const Cell failed{.id = 2,
                      .arms = {0, 1},
                      .model = timed.model,
                      .test = {.prompt = 512},
                      .settings = settings,
                      .failures = {full, full}};
    return {
        .title = "@everyone <b>look</b>",
        .started = "2026-01-02T03:04:05Z",
        .command_line = {"fuselab", "run", "-m", timed.model},
        .machine = {{"host", "box"}},
        .finished = true,
        .seconds = 42,
        .arms = {{.text = "dir:old",
                  .family = Family::llama_cpp,
                  .command = {"worker"},
                  .environment = {{"OFF", "1"}},
                  .folder = "/old",
                  .facts = {{"commit", "aaa"}},
                  .files = {{"/old/libggml.so.1", "11"}}},
                 {.text = "git:a`b|c",
                  .family = Family::llama_cpp,
                  .wrapper = {"numactl"},
                  .command = {"worker"},
                  .environment = {{"OFF", std::nullopt}},
                  .folder = "/new",
                  .facts = {{"commit", "bbb"}},
                  .files = {{"/new/libggml.so.2", "22"}}}},
        .cells = {timed, failed},
        .checks = {{CheckKind::tokens, 1, CheckStatus::passed, 7, "parted at a near-tie", {{"kl", 1e-6}}}},
        .expectations = {{1, "fires add_norm", ExpectationStatus::holds, "tg128: 0 -> 64"}},
        .warnings = {"mind the gap"}};
}

} // namespace fuselab::bench
