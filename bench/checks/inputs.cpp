#include "bench/checks/inputs.hpp"

#include "bench/arms/drivers/session.hpp"
#include "bench/arms/workers/protocol/timed_work.hpp"
#include "bench/checks/tolerance.hpp"
#include "bench/core/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <random>
#include <sstream>

namespace fuselab::bench {
namespace {

constexpr std::array prompt_lengths{5, 8, 16, 32};
constexpr int longest_prompt = prompt_lengths.back();
constexpr int largest_small_batch = 9; // back ends have a kernel for each size up to 8
constexpr int shortest_ragged = 33;
constexpr int odd_sizes = 16; // from which a ragged size is drawn
constexpr int sequences_in_a_batch = 4;
constexpr int most_rows = 1024; // of one probe: half a gigabyte for a large vocabulary

int count_in(const Settings& settings, const Key<std::int64_t>& key, int fallback) {
    return static_cast<int>(find(settings, key).value_or(fallback));
}

int largest_call(const Settings& settings) {
    return count_in(settings, setting::batch, 2048);
}

/// Single tokens go as far as generation does, so that a late fault shows even where greedy output hides it.
int decoded_tokens(const CheckOptions& options) {
    return longest_prompt + options.tokens;
}

/// A micro-batch, and an odd part of another that is over half its size.
int long_prompt_tokens(int micro_batch, int draw) {
    return micro_batch + std::min((micro_batch / 2 + 2 * draw) | 1, micro_batch - 1);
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

/// Each probe has tokens of its own.
class ProbeList {
public:
    ProbeList(const Settings& settings, std::uint64_t seed, std::int64_t vocab, bool takes_prefix)
        : depth_(count_in(settings, setting::depth, 0)),
          micro_batch_(micro_batch(settings)),
          largest_call_(largest_call(settings)),
          vocab_(vocab),
          takes_prefix_(takes_prefix),
          random_(seed) {}

    void add_decoding(int tokens) { add(depth_, tokens, {.rows = most_rows}); }

    /// Three evaluations at least, since a GPU graph is captured in the second. The cache is filled to its
    /// depth for a few sizes only, which can take longer than all the rest.
    void add_batch_sizes() {
        for (int batch = 2; batch <= std::min(largest_small_batch, micro_batch_); ++batch) {
            const int evaluations = std::max(3, (rows_per_window + batch - 1) / batch);
            add(std::has_single_bit(static_cast<unsigned>(batch)) ? depth_ : 0, batch * evaluations,
                {.batch = batch, .rows = most_rows});
        }
        if (const int ragged = shortest_ragged + 2 * draw(); ragged < micro_batch_) {
            add(0, ragged, {.batch = ragged, .rows = ragged});
        }
        if (micro_batch_ > largest_small_batch) {
            add(depth_, long_prompt_tokens(micro_batch_, draw()),
                {.batch = largest_call_, .rows = rows_per_window, .purpose = Purpose::long_prompt});
        }
    }

    /// A timed prompt wants one row of logits, which can take another path than many rows do.
    void add_shapes_of(const Cell& cell) {
        Probe probe{.context = cell.context(), .purpose = Purpose::cell, .cell = cell.id};
        if (cell.test.generate > 0) {
            probe.rows = most_rows;
            add(depth_ + cell.test.prompt, cell.test.generate, probe);
        }
        if (cell.test.prompt > 0) {
            probe.batch = largest_call_;
            probe.rows = 1;
            add(depth_, cell.test.prompt, probe);
        }
    }

    void add_text(Tokens tokens) {
        const int length = static_cast<int>(tokens.size());
        probes_.push_back({.tokens = std::move(tokens),
                           .batch = std::min(micro_batch_, length),
                           .rows = length,
                           .purpose = Purpose::text});
    }

    /// As a server has them: a token of each, and a few of each.
    void add_sequences() {
        constexpr int tokens = 6 * sequences_in_a_batch;
        for (const int batch : {sequences_in_a_batch, 3 * sequences_in_a_batch}) {
            if (batch <= micro_batch_) {
                add(0, tokens,
                    {.batch = batch,
                     .rows = tokens,
                     .context = tokens,
                     .sequences = sequences_in_a_batch,
                     .purpose = Purpose::sequences});
            }
        }
    }

    std::vector<Probe> take() && { return std::move(probes_); }

private:
    int draw() { return static_cast<int>(random_() % odd_sizes); }

    void add(int depth, int length, Probe probe) {
        const Tokens all = random_tokens(random_(), depth + length, vocab_);
        const auto split = all.begin() + (takes_prefix_ ? depth : 0);
        probe.prefix = {all.begin(), split};
        probe.tokens = {split, all.end()};
        probe.batch = std::min(probe.batch, length);
        probe.rows = std::min(probe.rows, length);
        probes_.push_back(std::move(probe));
    }

    int depth_;
    int micro_batch_;
    int largest_call_;
    std::int64_t vocab_;
    bool takes_prefix_;
    std::mt19937_64 random_;
    std::vector<Probe> probes_;
};

} // namespace

int micro_batch(const Settings& settings) {
    return std::min(count_in(settings, setting::ubatch, 512), largest_call(settings));
}

int check_context(const Pairing& pairing, const CheckOptions& options) {
    const Settings& settings = pairing.load.settings;
    const int longest_probe =
        std::max(decoded_tokens(options), long_prompt_tokens(micro_batch(settings), odd_sizes - 1));
    int context = count_in(settings, setting::depth, 0) + longest_probe;
    for (const Cell& cell : pairing.cells) {
        context = std::max(context, cell.context());
    }
    return std::max(context, options.text.empty() ? 0 : options.text_tokens);
}

Abilities find_abilities(Session& session) {
    const Outcome<LogitRows> rows = LogitRows::fetch(session, {.tokens = {1, 1}, .rows = 1});
    if (!rows) {
        return {.vocab = find<std::int64_t>(*session.loaded(), "vocab")};
    }
    return {rows->vocab(), !rows->wrote_extra_rows()};
}

CheckInputs choose_inputs(const Pairing& pairing, const CheckOptions& options, const Abilities& abilities,
                          Session& session) {
    constexpr std::int64_t safe_vocab = 100;
    const std::int64_t vocab = std::max<std::int64_t>(abilities.vocab.value_or(safe_vocab), 1);
    CheckInputs inputs{.tokens = options.tokens};
    for (const int length : prompt_lengths) {
        inputs.prompts.push_back(random_tokens(length, length, vocab));
    }

    ProbeList probes(pairing.load.settings, options.seed.value_or(0), vocab, abilities.takes_prefix);
    probes.add_decoding(decoded_tokens(options)); // which also decides whether tokens may part at a near-tie
    if (options.wants(CheckKind::logits)) {
        probes.add_batch_sizes();
        if (!options.text.empty()) {
            probes.add_text(text_tokens(options, vocab, session, inputs.text_note));
        }
        for (const Cell& cell : pairing.cells) {
            probes.add_shapes_of(cell);
        }
        probes.add_sequences();
    }
    inputs.probes = std::move(probes).take();
    return inputs;
}

Probe probe_of_timed(const Work& work, const Settings& settings, std::int64_t vocab) {
    const auto& [prompt, generate, benchmark] = work.test;
    Probe probe{.prefix = seeded_tokens(filling_seed, 0, work.position, vocab),
                .tokens = seeded_tokens(work.seed, work.position, prompt, vocab),
                .batch = std::min(prompt, largest_call(settings)),
                .rows = 1,
                .context = work.context,
                .purpose = Purpose::cell};
    if (generate > 0) {
        probe.prefix.insert(probe.prefix.end(), probe.tokens.begin(), probe.tokens.end());
        probe.tokens = seeded_tokens(work.seed, work.position + prompt, generate, vocab);
        probe.batch = 1;
        probe.rows = std::min(generate, most_rows);
    }
    return probe;
}

} // namespace fuselab::bench
