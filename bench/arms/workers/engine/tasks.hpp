// The work that the lab asks of the engine: timed tokens, greedy generation and logits.
#pragma once

#include "bench/arms/workers/protocol/cuts.hpp"
#include "bench/arms/workers/protocol/timed_work.hpp"
#include "bench/core/speculation.hpp"
#include "engine/runtime/session.hpp"

#include <cstdint>
#include <filesystem>
#include <vector>

namespace fuselab::bench {

using Tokens = std::vector<engine::Token>;

struct TimedWork {
    std::int64_t prompt = 0;
    std::int64_t generate = 0;
    std::int64_t position = 0;
    std::uint64_t seed = 0;
    std::int64_t batch = 1; // the most tokens in one call, each of which ends with logits
};

struct Timing {
    double seconds = 0;
    engine::LaunchCounts launches;
    std::vector<float> sample;
};

/// Reaching the position and compiling programs are neither timed nor counted.
Timing time_work(engine::Session& session, const TimedWork& work);

Tokens generate_greedily(engine::Session& session, const Tokens& prompt, std::int64_t count);

struct Generation {
    Tokens tokens;
    Timing timing; // of all but the first token, which the prompt gives
    std::int64_t drafted = 0;
    std::int64_t accepted = 0;
};

/// A forced share of the drafts is spread evenly over the rounds, and the tokens then mean nothing.
Generation generate_with_drafts(engine::Session& session, const Tokens& prompt, std::int64_t count,
                                const MtpSpeculation& mtp);

struct LogitsWork {
    Tokens prefix;
    Tokens tokens;
    std::int64_t batch = 1;
    std::int64_t rows = 0; // of the last tokens
    std::filesystem::path file;
};

void write_logits(engine::Session& session, const LogitsWork& work);

/// The same work in pieces. It writes the record that it returns.
CutRecord write_cuts(engine::Session& session, const LogitsWork& work, Cut cut);

} // namespace fuselab::bench
