#include "bench/arms/drivers/worker_replies.hpp"

#include "bench/arms/drivers/arm_process.hpp"
#include "bench/core/encoding.hpp"
#include "bench/core/limits.hpp"
#include "bench/core/settings.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <functional>

namespace fuselab::bench {
namespace {

using Json = nlohmann::json;

constexpr std::string_view census_key = "launches";

bool is_counts(const Json& value) {
    constexpr std::uint64_t most_launches = 1ULL << 40U; // so that the sum of a whole line of them fits
    return value.is_object() &&
           std::ranges::all_of(value, [](const Json& count) { return is_count(count, most_launches); });
}

/// The line as a reply to a request that is answered with `key`. A worker may log in JSON too.
std::optional<Json> as_reply(std::string_view line, const char* key) {
    const bool too_deep = nests_too_deep(line); // copying and printing JSON both recurse
    Json reply = too_deep ? Json(Json::value_t::discarded) : Json::parse(line, nullptr, false);
    if (key == census_key && is_counts(reply) && !reply.contains(key)) {
        return Json{{key, std::move(reply)}}; // the counts may also stand by themselves
    }
    if (reply.contains("error") && reply.at("error").is_null()) {
        reply.erase("error");
    }
    if (reply.contains(key) || reply.contains("ok") || reply.contains("error")) {
        return reply;
    }
    // Python writes NaN and Infinity, which are not JSON. To skip such a reply would look like a hang.
    if (reply.is_discarded() && line.starts_with(fmt::format("{{\"{}\":", key))) {
        const std::string fault = too_deep ? fmt::format("nests over {} deep", deepest_json) : "is not JSON";
        return Json{{"error", fmt::format("its reply {}: {}", fault, excerpt(line, 200))}};
    }
    return std::nullopt;
}

std::string text_of(const Json& value) {
    return value.is_string() ? value.get<std::string>() : value.dump();
}

Properties properties_of(const Json& reply) {
    Properties properties;
    for (const auto& [key, value] : reply.items()) {
        if (value.is_number_unsigned() ? is_count(value, INT64_MAX) : value.is_number_integer()) {
            properties[key] = value.get<std::int64_t>();
        } else if (value.is_number()) {
            properties[key] = value.get<double>();
        } else if (value.is_string()) {
            properties[key] = value.get<std::string>();
        } else if (key == reported::devices.key && value.is_array()) {
            std::string joined;
            for (const Json& device : value) {
                joined += (joined.empty() ? "" : "/") + text_of(device);
            }
            properties[key] = joined;
        }
    }
    return properties;
}

Failure refusal_in(const Json& reply, std::string_view log) {
    constexpr std::size_t longest_message = 1000;
    const std::string error = text_of(reply.at("error"));
    std::string message = plain_text(excerpt(text_of(reply.value("message", Json(error))), longest_message));
    std::ranges::replace(message, '\n', ' ');
    Failure failure = crash(message, log);
    if (error == "out_of_memory") {
        failure.status = Status::out_of_memory;
    } else if (error == "unsupported" || error == "bad_input") {
        failure.status = Status::unsupported;
        failure.bad_input = error == "bad_input";
    }
    return failure;
}

Failure malformed(const Json& answer, std::string_view expected, std::string_view log) {
    return crash(fmt::format("it answered {} in place of {}", excerpt(answer.dump(), 200), expected), log);
}

/// JSON has no word for NaN or infinity, so whatever is no number stands for them.
std::vector<float> sample_in(const Json& reply) {
    std::vector<float> sample;
    if (const auto found = reply.find("sample"); found != reply.end() && found->is_array()) {
        for (const Json& logit : *found) {
            const bool fits = logit.is_number() && std::abs(logit.get<double>()) <= FLT_MAX;
            sample.push_back(fits ? logit.get<float>() : NAN);
        }
    }
    return sample;
}

/// Rising numbers of blocks.
bool is_cuts(const Json& cuts) {
    constexpr std::uint64_t most_blocks = 1U << 16U;
    return cuts.is_array() &&
           std::ranges::all_of(cuts, [](const Json& cut) { return is_count(cut, most_blocks); }) &&
           std::adjacent_find(cuts.begin(), cuts.end(), std::greater_equal<>()) == cuts.end();
}

/// `convert` is given a reply that has `key` and no error.
template <class Answer, class Convert>
WorkerReply<Answer> read_reply(std::string_view line, const char* key, std::string_view log,
                               Convert convert) {
    const std::optional<Json> reply = as_reply(line, key);
    if (!reply) {
        return std::nullopt;
    }
    if (reply->contains("error")) {
        return refusal_in(*reply, log);
    }
    return reply->contains(key) ? convert(*reply) : malformed(*reply, key, log);
}

} // namespace

bool is_count(const Json& value, std::uint64_t most) {
    return value.is_number_unsigned() && value.get<std::uint64_t>() <= most;
}

// A line of the log may quote JSON too, but sets it off with a space or a sign.
std::string_view without_progress(std::string_view line) {
    const std::size_t start = line.find('{');
    const std::string_view before = line.substr(0, start);
    const bool is_progress =
        start != std::string_view::npos &&
        (trimmed(before, " .\r").empty() || contains(".#*%]|\r\b", before.substr(start - 1)));
    return is_progress ? line.substr(start) : line;
}

WorkerReply<Properties> read_load_reply(std::string_view line, std::string_view log) {
    return read_reply<Properties>(line, "ok", log, [&](const Json& reply) -> Outcome<Properties> {
        if (reply.at("ok") != true) {
            return malformed(reply, "\"ok\": true", log);
        }
        if (constexpr std::size_t most_kibibytes = 64;
            line.size() > most_kibibytes << 10U) { // each cell stores it
            return crash(fmt::format("its reply to load is over {} KiB, which is the limit", most_kibibytes),
                         log);
        }
        return properties_of(reply);
    });
}

WorkerReply<TimeReply> read_time_reply(std::string_view line, std::string_view log) {
    return read_reply<TimeReply>(line, "seconds", log, [&](const Json& reply) -> Outcome<TimeReply> {
        constexpr double shortest = 1e-12; // these keep sums and ratios finite
        constexpr double longest = 1e12;
        const Json& seconds = reply.at("seconds");
        if (!seconds.is_number() || seconds.get<double>() < shortest || seconds.get<double>() > longest) {
            return malformed(seconds, "a time above zero", log);
        }
        return TimeReply{seconds.get<double>(), sample_in(reply)};
    });
}

WorkerReply<std::vector<Token>> read_tokens_reply(std::string_view line, std::string_view log) {
    using Tokens = std::vector<Token>;
    return read_reply<Tokens>(line, "tokens", log, [&](const Json& reply) -> Outcome<Tokens> {
        const Json& ids = reply.at("tokens");
        if (!ids.is_array() ||
            !std::ranges::all_of(ids, [](const Json& id) { return is_count(id, INT32_MAX); })) {
            return malformed(ids, "a list of token ids", log);
        }
        return ids.get<Tokens>();
    });
}

WorkerReply<Completion> read_completion_reply(std::string_view line, std::string_view log) {
    return read_reply<Completion>(line, "tokens", log, [&](const Json& reply) -> Outcome<Completion> {
        const Outcome<std::vector<Token>> tokens = *read_tokens_reply(line, log);
        const Json drafted = reply.value("drafted", Json(0U));
        const Json accepted = reply.value("accepted", Json(0U));
        if (!tokens) {
            return tokens.failure();
        }
        if (!is_count(drafted, INT32_MAX) || !is_count(accepted, drafted)) {
            return malformed(Json{drafted, accepted}, "counts of drafted and accepted tokens", log);
        }
        return Completion{.tokens = *tokens, .drafted = drafted, .accepted = accepted};
    });
}

WorkerReply<LogitsShape> read_logits_reply(std::string_view line, std::string_view log) {
    return read_reply<LogitsShape>(line, "rows", log, [&](const Json& reply) -> Outcome<LogitsShape> {
        const Json& rows = reply.at("rows");
        const Json vocab = reply.value("vocab", Json());
        if (!is_count(rows, INT32_MAX) || !is_count(vocab, INT32_MAX)) {
            return malformed(reply, "the counts rows and vocab", log);
        }
        if (constexpr std::uint64_t longest_row = 1U << 24U; !is_count(vocab, longest_row)) {
            return crash(fmt::format("its rows have over {} values, which is the limit", longest_row), log);
        }
        const Json sequences = reply.value("sequences", Json());
        const Json cuts = reply.value("cuts", Json());
        return LogitsShape{rows.get<std::int64_t>(), vocab.get<std::int64_t>(),
                           is_count(sequences, INT32_MAX) ? sequences.get<int>() : 1,
                           is_cuts(cuts) ? cuts.get<std::vector<int>>() : std::vector<int>()};
    });
}

WorkerReply<LaunchCounts> read_census_reply(std::string_view line, std::string_view log) {
    return read_reply<LaunchCounts>(line, "launches", log, [&](const Json& reply) -> Outcome<LaunchCounts> {
        const Json& counts = reply.at("launches");
        if (!is_counts(counts)) {
            return malformed(counts, "a count for each kernel", log);
        }
        if (constexpr std::size_t most_kernels = 100'000; counts.size() > most_kernels) {
            return crash(fmt::format("it names over {} kernels, which is the limit", most_kernels), log);
        }
        return counts.get<LaunchCounts>();
    });
}

WorkerReply<std::string> read_inspection_reply(std::string_view line, std::string_view log) {
    return read_reply<std::string>(line, "start_ns", log, [&](const Json& /*reply*/) -> Outcome<std::string> {
        return std::string(line);
    });
}

} // namespace fuselab::bench
