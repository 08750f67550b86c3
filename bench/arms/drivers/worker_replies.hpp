// Reads the lines that a worker writes. A worker is any program, so nothing in them is trusted.
#pragma once

#include "bench/arms/drivers/llama_server.hpp"
#include "bench/arms/drivers/session.hpp"

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace fuselab::bench {

/// A whole number from 0 to `most`. The library would cast any number, however large.
bool is_count(const nlohmann::json& value, std::uint64_t most);

/// Empty for a line that is no reply, and belongs in the log.
template <class Answer>
using WorkerReply = std::optional<Outcome<Answer>>;

struct TimeReply {
    double seconds = 0;
    std::vector<float> sample;
};

// One for each kind of request. `log` is what the worker has logged so far, which a failure quotes.
/// The line without the dots or the bar that a worker printed before its reply, with no line break after
/// them.
std::string_view without_progress(std::string_view line);

WorkerReply<Properties> read_load_reply(std::string_view line, std::string_view log);
WorkerReply<TimeReply> read_time_reply(std::string_view line, std::string_view log);
WorkerReply<std::vector<Token>> read_tokens_reply(std::string_view line, std::string_view log);
WorkerReply<Completion> read_completion_reply(std::string_view line, std::string_view log);
WorkerReply<LogitsShape> read_logits_reply(std::string_view line, std::string_view log);
WorkerReply<LaunchCounts> read_census_reply(std::string_view line, std::string_view log);
WorkerReply<std::string> read_inspection_reply(std::string_view line, std::string_view log);

} // namespace fuselab::bench
