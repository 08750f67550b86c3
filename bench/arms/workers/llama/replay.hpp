// Runs a few nodes, at addresses that the lab chose, on one of the build's own back ends.
#pragma once

#include <nlohmann/json_fwd.hpp>

namespace fuselab::bench::llama {

/// The reply to a `replay` request. The back ends must be started; it needs no model.
nlohmann::json replay(const nlohmann::json& request);

} // namespace fuselab::bench::llama
