// The check "server": both arms' llama-servers answer the same prompts in one scenario of slots and
// speculation.
#pragma once

#include "bench/arms/drivers/llama_server.hpp"
#include "bench/checks/options.hpp"
#include "bench/checks/pairing.hpp"

#include <span>

namespace fuselab::bench {

using StartServer = std::function<std::unique_ptr<ServerSession>(const Arm& arm, const Load& load)>;

bool can_serve(Both<const Arm*> arms);

/// The cells to add to a run: each decode cell of two llama.cpp arms, in each scenario. Their ids go on from
/// those of `cells`.
std::vector<Cell> served_cells(std::span<const Cell> cells, std::span<const Arm> arms,
                               const CheckOptions& options);

/// For a load that has a ServerScenario. The base's worker referees near-ties.
Check check_serving(const Pairing& pairing, const CheckOptions& options,
                    const StartServer& start_server = start_llama_server);

} // namespace fuselab::bench
