// Bugs of the kinds that fusions bring, planted between the engine and a real back end.
#pragma once

#include "engine/backends/backend.hpp"

#include <memory>
#include <string>

namespace fuselab::engine {

/// `bug` is one of:
///   epsilon     every norm uses `amount` as its epsilon
///   fused       the same, but only in the norms that are fused with the sum before them
///   elided      the middle layer's fused add and norm does not write the sum, which the next residual reads
///   batch       the same, but only in evaluations of `amount` tokens
///   stale       the middle layer's products read the shared quantized activation of the evaluation before
///   late        from position `amount` on, the position wraps round to 0
/// Any other name plants nothing. The graph must be fused with add_rms_norm and shared_quantize.
std::unique_ptr<Backend> with_bug(std::unique_ptr<Backend> real, const std::string& bug, double amount);

} // namespace fuselab::engine
