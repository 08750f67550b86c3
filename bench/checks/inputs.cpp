#include "bench/checks/inputs.hpp"

#include "bench/arms/drivers/random_tokens.hpp"
#include "bench/checks/tolerance.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <sstream>

namespace fuselab::bench {
namespace {

constexpr std::array prompt_lengths{5, 8, 16, 32};
constexpr int longest_prompt = prompt_lengths.back();
constexpr std::array small_batches{2, 4,
                                   8}; // the shapes of speculative decoding, which have kernels of their own
constexpr int small_batch_tokens = 2 * rows_per_window;
constexpr int most_rows = 1024; // of one probe: half a gigabyte for a large vocabulary

int count_in(const Settings& settings, const Key<std::int64_t>& key, int fallback) {
    return static_cast<int>(find(settings, key).value_or(fallback));
}

int micro_batch(const Settings& settings) {
    return std::min(count_in(settings, setting::ubatch, 512), count_in(settings, setting::batch, 2048));
}

/// Single tokens go as far as generation does, so that a late fault shows even where greedy output hides it.
int decoded_tokens(const CheckOptions& options) {
    return longest_prompt + options.tokens;
}

Tokens text_tokens(const CheckOptions& options, std::int64_t vocab, Session& session, std::string& note) {
    constexpr std::size_t most_bytes_per_token = 32;
    std::string start = options.text.substr(0, options.text_tokens * most_bytes_per_token);
    Tokens tokens;
    if (start.find_first_not_of("0123456789,[] \t\n") == std::string::npos) {
        std::ranges::replace_if(start, [](char letter) { return letter < '0' || letter > '9'; }, ' ');
        std::istringstream ids(start);
        for (double id = 0; ids >> id;) {
            if (id >= static_cast<double>(vocab)) {
                throw Error(ErrorKind::bad_input,
                            fmt::format("--text lists token {}, and the model has only {}", id, vocab));
            }
            tokens.push_back(static_cast<Token>(id));
        }
    } else if (const Outcome<Tokens> tokenized = session.tokenize(start)) {
        tokens = *tokenized;
    } else {
        note = "with a token for each byte, for want of a tokenizer";
        for (const unsigned char byte : start) {
            tokens.push_back(static_cast<Token>(byte % vocab));
        }
    }
    if (tokens.size() < 2) {
        throw Error(ErrorKind::bad_input, "--text is too short for a perplexity",
                    "it needs two tokens or more");
    }
    tokens.resize(std::min<std::size_t>(tokens.size(), options.text_tokens));
    return tokens;
}

} // namespace

int check_context(const Settings& settings, const CheckOptions& options) {
    const int longest_probe = std::max(decoded_tokens(options), micro_batch(settings));
    return std::max(count_in(settings, setting::depth, 0) + longest_probe,
                    options.text.empty() ? 0 : options.text_tokens);
}

Abilities find_abilities(Session& session) {
    const Outcome<LogitRows> rows = LogitRows::fetch(session, {.tokens = {1, 1}, .rows = 1});
    if (!rows) {
        return {.vocab = find<std::int64_t>(*session.loaded(), "vocab")};
    }
    return {rows->vocab(), !rows->wrote_extra_rows()};
}

CheckInputs choose_inputs(const Settings& settings, const CheckOptions& options, const Abilities& abilities,
                          Session& session) {
    constexpr std::int64_t safe_vocab = 100;
    const std::int64_t vocab = std::max<std::int64_t>(abilities.vocab.value_or(safe_vocab), 1);
    CheckInputs inputs{.tokens = options.tokens};
    for (const int length : prompt_lengths) {
        inputs.prompts.push_back(random_tokens(length, length, vocab));
    }

    const int depth = count_in(settings, setting::depth, 0);
    const auto add_probe = [&](int batch, int length, int rows) {
        const Tokens all = random_tokens(0, depth + length, vocab);
        const auto split = all.begin() + (abilities.takes_prefix ? depth : 0);
        inputs.probes.push_back({{all.begin(), split}, {split, all.end()}, batch, rows});
    };
    add_probe(1, decoded_tokens(options), std::min(decoded_tokens(options), most_rows));
    if (!options.wants(CheckKind::logits)) {
        return inputs; // that one decides whether tokens may part at a near-tie
    }
    const int full = micro_batch(settings);
    for (const int batch : small_batches) {
        if (batch < full) {
            add_probe(batch, small_batch_tokens, small_batch_tokens);
        }
    }
    if (full > 1) {
        add_probe(full, std::max(full, rows_per_window), rows_per_window);
    }
    if (!options.text.empty()) {
        const Tokens tokens = text_tokens(options, vocab, session, inputs.text_note);
        inputs.probes.push_back({{}, tokens, full, static_cast<int>(tokens.size())});
        inputs.last_probe_is_text = true;
    }
    return inputs;
}

} // namespace fuselab::bench
