#include "bench/core/cost.hpp"

#include <algorithm>
#include <cmath>

namespace fuselab::bench {
namespace {

/// A difference matters when it exceeds both.
struct Materiality {
    double amount;
    double share; // of the smaller cost
};

constexpr Materiality materiality_of(CostKind kind) {
    switch (kind) {
    case CostKind::host_memory:
    case CostKind::device_memory:
        return {least_material_bytes, 0.05};
    case CostKind::host_growth:
    case CostKind::device_growth:
        return {16e3, 0.5};
    case CostKind::load:
        return {0.5, 0.2};
    case CostKind::first_request:
        return {0.25, 0.25};
    case CostKind::energy:
        break;
    }
    return {0, 0.1};
}

bool differ_materially(CostKind kind, double one, double another) {
    const Materiality least = materiality_of(kind);
    return std::abs(one - another) > std::max(least.amount, least.share * std::min(one, another));
}

} // namespace

std::vector<CostChange> material_changes(const Both<ArmCosts>& costs, double speed_change_percent) {
    std::vector<CostChange> changes;
    for (const auto& [kind, base] : costs.base) {
        const auto patch = costs.patch.find(kind);
        if (patch == costs.patch.end()) {
            continue;
        }
        const double scaled =
            kind == CostKind::first_request ? base / (1 + speed_change_percent / 100) : base;
        const double expected = std::clamp(patch->second, std::min(base, scaled), std::max(base, scaled));
        if (differ_materially(kind, expected, patch->second)) {
            changes.push_back({kind, {base, patch->second}});
        }
    }
    return changes;
}

void raise_cost(ArmCosts& costs, CostKind kind, std::optional<double> value) {
    if (value) {
        costs[kind] = std::max(costs[kind], *value);
    }
}

} // namespace fuselab::bench
