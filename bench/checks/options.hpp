// The flags and profile keys of the correctness checks.
#pragma once

#include "bench/config/option.hpp"
#include "bench/core/check.hpp"

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace fuselab::bench {

enum class Parity {
    tolerant, // logits within the tolerance; tokens may part at a near-tie
    exact,    // identical bits
};

constexpr std::array<std::string_view, 2> names_of(Parity) {
    return {"tolerant", "exact"};
}

std::set<CheckKind> default_checks();

/// Those that --checks takes.
std::vector<std::string> check_names();

struct CheckOptions {
    std::set<CheckKind> kinds = default_checks();
    std::set<CheckKind> named; // those of them that a flag asked for
    int tokens = 128;          // generated for each prompt
    Parity parity = Parity::tolerant;
    double tolerance_factor = 1;
    bool nondeterministic = false;     // whether the patch may differ from itself by rounding
    std::optional<std::uint32_t> seed; // of the tokens that logits are taken for; else a fresh one
    std::optional<int> starts;         // in which the patch must repeat itself; else as many as are cheap
    std::string text;                  // UTF-8; empty when no perplexity is wanted
    int text_tokens = 512;
    std::vector<std::string> ops; // empty for all
    std::string ops_parameters;
    std::vector<std::string> speculations{"ngram"}; // each beside "none"
    bool speculation_named = false;
    std::vector<int> slots{1, 4};

    [[nodiscard]] bool wants(CheckKind kind) const { return kinds.contains(kind); }

    /// The programs that these checks need of a llama.cpp build, beside its worker.
    [[nodiscard]] std::vector<std::string> tools() const;
    /// As absolute paths.
    [[nodiscard]] std::vector<std::string> draft_models() const;
};

Options check_options(CheckOptions& options);

} // namespace fuselab::bench
