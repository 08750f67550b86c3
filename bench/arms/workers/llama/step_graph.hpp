// The graph of one step as llama.cpp's scheduler runs it, with every tensor's address.
#pragma once

#include "bench/arms/workers/llama/model.hpp"

#include <nlohmann/json_fwd.hpp>

#include <cstdint>

namespace fuselab::bench::llama {

/// The reply to a `graph` request: a step of `tokens` at `position`, in a context of `positions`.
nlohmann::json step_graph(Model& model, int tokens, int position, int positions);

/// By the clock with which the tracers date launches.
std::int64_t monotonic_ns();

} // namespace fuselab::bench::llama
