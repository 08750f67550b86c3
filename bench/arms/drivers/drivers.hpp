// Starts an arm with the driver for its kind of program. Each driver is a file of its own.
#pragma once

#include "bench/arms/drivers/llama_server.hpp"
#include "bench/arms/drivers/session.hpp"

#include <memory>
#include <string>
#include <vector>

namespace fuselab::bench {

/// A StartSession for real programs.
std::unique_ptr<Session> start_session(const Arm& arm, const Load& load);

/// Speaks docs/worker-protocol.md.
std::unique_ptr<ServerSession> start_worker(const Arm& arm, const Load& load);

/// For a load that has a ServerScenario: the engine's worker, or the arm's llama-server.
std::unique_ptr<ServerSession> start_server(const Arm& arm, const Load& load);

/// Runs llama-bench once for each request, with every setting in that version's spelling.
std::unique_ptr<Session> start_llama_bench(const Arm& arm, const Load& load);

/// Times a whole command by the clock.
std::unique_ptr<Session> start_command(const Arm& arm, const Load& load);

/// Runs one benchmark of a Google Benchmark program for each request, and gives its real time per iteration.
std::unique_ptr<Session> start_gbench(const Arm& arm, const Load& load);

/// The benchmarks that such a program would run.
Outcome<std::vector<std::string>> list_benchmarks(const Arm& arm);

/// Runs one case of `test-backend-ops perf` for each request, and gives the time of one run of its operator.
std::unique_ptr<Session> start_operator_timing(const Arm& arm, const Load& load);

/// The cases of `op` that match the regular expression and that the device supports. It takes a second for
/// each.
Outcome<std::vector<std::string>> list_operator_cases(const Arm& arm, const Load& load, const std::string& op,
                                                      const std::string& parameters);

} // namespace fuselab::bench
