// Compiles the llama.cpp worker against one build's own headers, links it to that build, and caches both
// steps.
#pragma once

#include "bench/arms/llama_build.hpp"
#include "bench/core/failure.hpp"
#include "bench/core/properties.hpp"

#include <functional>
#include <string>
#include <vector>

namespace fuselab::bench {

/// The compiler is $CXX or c++, started as the arm's other programs are.
struct WorkerToolchain {
    std::vector<std::string> wrapper;
    EnvironmentChanges environment;
    std::function<void(const std::string&)> on_progress; // told before a compile, which takes seconds
    std::filesystem::path folder;                        // for what it makes; empty: in the user's cache
};

/// The worker and its arguments, without the wrapper. An `unsupported` failure says why this build can have
/// no worker; its llama-bench may still serve. Safe to call from several threads and processes.
Outcome<std::vector<std::string>> llama_worker_command(const LlamaBuild& build,
                                                       const WorkerToolchain& toolchain = {});

/// The library of workers/llama/probe, for a build that has a worker.
Outcome<std::filesystem::path> llama_bench_probe(const LlamaBuild& build, const WorkerToolchain& toolchain);

} // namespace fuselab::bench
