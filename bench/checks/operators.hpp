// The check "ops": each arm's test-backend-ops, compared case by case.
#pragma once

#include "bench/checks/options.hpp"
#include "bench/core/arm.hpp"
#include "bench/core/cell.hpp"
#include "bench/core/check.hpp"
#include "bench/core/side.hpp"

#include <span>
#include <string>

namespace fuselab::bench {

/// `backend` is a device such as "CUDA0", or empty for every GPU. The census of `cells` tells which kernels
/// the cases should enter, and what can count them.
Check check_operators(Both<const Arm*> arms, const std::string& backend, const CheckOptions& options,
                      double silence_seconds, std::span<const Cell> cells = {});

} // namespace fuselab::bench
