// The check "server": both arms' llama-servers, or engines, answer the same prompts in one scenario of slots
// and speculation.
#pragma once

#include "bench/arms/drivers/drivers.hpp"
#include "bench/arms/drivers/server_scenario.hpp"
#include "bench/checks/options.hpp"
#include "bench/checks/pairing.hpp"

#include <span>

namespace fuselab::bench {

using StartServer = std::function<std::unique_ptr<ServerSession>(const Arm& arm, const Load& load)>;

/// Those in which a decode cell of this model is served. Two llama.cpp builds have one for each number of
/// slots and each speculation, "none" too. The engine has one slot, and speculates only with MTP.
std::vector<ServerScenario> scenarios_for(Both<const Arm*> arms, std::string_view model,
                                          const CheckOptions& options);

/// The cells to add to a run: each decode cell in each of its scenarios. Their ids go on from
/// those of `cells`.
std::vector<Cell> served_cells(std::span<const Cell> cells, std::span<const Arm> arms,
                               const CheckOptions& options);

/// For a load that has a ServerScenario. The base's worker referees near-ties.
Check check_serving(const Pairing& pairing, const CheckOptions& options,
                    const StartServer& start = start_server);

} // namespace fuselab::bench
