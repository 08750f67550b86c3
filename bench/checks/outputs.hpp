// The checks of what a model computes: tokens, logits, that the patch repeats them, and that it then exits
// cleanly.
#pragma once

#include "bench/checks/logit_rows.hpp"
#include "bench/checks/options.hpp"
#include "bench/checks/pairing.hpp"

namespace fuselab::bench {

/// What these checks have both arms load. Empty when none of them is wanted.
std::optional<Load> output_load(const Pairing& pairing, const CheckOptions& options);

/// The checks that `options` asks for. "exit" is among them only when an arm ends badly.
std::vector<Check> check_outputs(const Pairing& pairing, const CheckOptions& options);

/// The same checks of logits, for this probe alone. "logits" comes first.
std::vector<Check> check_probe(const Pairing& pairing, CheckOptions options, const Probe& probe);

} // namespace fuselab::bench
