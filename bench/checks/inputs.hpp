// What both arms are fed. Token ids are seeded and random: a model needs no tokenizer to be checked, and
// unlike greedy output they cannot collapse into one token.
#pragma once

#include "bench/checks/logit_rows.hpp"
#include "bench/checks/options.hpp"
#include "bench/checks/pairing.hpp"

#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench {

/// What the lab must know of the workers to choose inputs.
struct Abilities {
    std::optional<std::int64_t> vocab;
    bool takes_prefix = false; // a worker that ignores `last` would ignore `prefix` too, and without a word
};

struct CheckInputs {
    std::vector<Tokens> prompts; // the same in every run, so that their sums can be compared
    int tokens = 0;              // to generate for each
    std::vector<Probe> probes;   // the first decodes; those of several sequences come last
    std::string text_note;       // how the text became tokens, where that limits what its perplexity means
};

int micro_batch(const Settings& settings);

/// The positions that a session needs for these checks.
int check_context(const Pairing& pairing, const CheckOptions& options);

/// Asks a loaded session for one row of logits. A failure only leaves the abilities unknown.
Abilities find_abilities(Session& session);

/// `session` tokenizes the text, if there is one and it can.
CheckInputs choose_inputs(const Pairing& pairing, const CheckOptions& options, const Abilities& abilities,
                          Session& session);

/// The evaluations that end timed work, with its own tokens. The cache is filled up to its position.
Probe probe_of_timed(const Work& work, const Settings& settings, std::int64_t vocab);

} // namespace fuselab::bench
