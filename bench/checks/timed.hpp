// The check "timed": the arms' samples of the logits that their timed work produced, in every round. A
// departure that the other checks did not show is run again, at its very shape.
#pragma once

#include "bench/checks/options.hpp"
#include "bench/checks/pairing.hpp"

#include <vector>

namespace fuselab::bench {

/// Adds some rounds of a cell to its check among `checks`, or makes that check. Does nothing unless both arms
/// gave samples. To run a departure again it starts the arms, which must not be running.
void check_timed_work(std::vector<Check>& checks, const Pairing& pairing, const Cell& cell,
                      const Both<std::vector<Sample>>& samples, const CheckOptions& options);

} // namespace fuselab::bench
