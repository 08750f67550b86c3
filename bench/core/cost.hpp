// What an arm costs beside its speed, and which differences between two arms matter.
#pragma once

#include "bench/core/names.hpp"
#include "bench/core/side.hpp"

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace fuselab::bench {

enum class CostKind { host_memory, device_memory, host_growth, device_growth, load, first_request, energy };

inline constexpr std::array all_cost_kinds{
    CostKind::host_memory, CostKind::device_memory, CostKind::host_growth, CostKind::device_growth,
    CostKind::load,        CostKind::first_request, CostKind::energy};

/// Each name gives the unit.
constexpr std::array<std::string_view, all_cost_kinds.size()> names_of(CostKind) {
    return {"host_memory_bytes",
            "device_memory_bytes",
            "host_growth_bytes_per_request",
            "device_growth_bytes_per_request",
            "load_seconds",
            "first_request_seconds",
            "joules_per_token"};
}

/// What could not be measured is absent.
using ArmCosts = std::map<CostKind, double>;

struct CostChange {
    CostKind kind = CostKind::host_memory;
    Both<double> values;

    bool operator==(const CostChange&) const = default;
};

/// A smaller difference in memory is never material.
inline constexpr std::int64_t least_material_bytes = 16'000'000;

/// The costs that are known of both arms, and differ by more than starts of one program do. A first request
/// that only follows `speed_change_percent` is no news.
std::vector<CostChange> material_changes(const Both<ArmCosts>& costs, double speed_change_percent = 0);

/// Keeps the larger of `value` and what is known.
void raise_cost(ArmCosts& costs, CostKind kind, std::optional<double> value);

} // namespace fuselab::bench
