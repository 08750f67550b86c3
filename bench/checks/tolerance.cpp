#include "bench/checks/tolerance.hpp"

#include <algorithm>
#include <cmath>

namespace fuselab::bench {
namespace {

constexpr double experts_factor = 1.5; // a swapped expert lingers in the cache
constexpr double coarse_cache_factor =
    3; // a value that rounds the other way moves by a sixteenth of its range

bool is_coarse(const Settings& settings, const Key<std::string>& key) {
    const std::string type = find(settings, key).value_or("f16");
    return type != "f32" && type != "f16" && type != "bf16" && type != "q8_0";
}

} // namespace

Tolerance Tolerance::times(double factor) const {
    return {typical_error * factor,
            largest_error * factor,
            near_tie * factor,
            piece_error * factor,
            piece_gain * factor,
            has_experts,
            exact};
}

Tolerance Tolerance::compounded_over(int layers) const {
    constexpr double widest = 1;         // rows that have nothing in common are 1.41 apart
    constexpr double worst_of_a_row = 6; // in standard deviations, for a large vocabulary
    if (layers == 0 || typical_error == 0) {
        return *this;
    }
    const double factor = std::max(1.0, std::min(std::sqrt(layers), widest / typical_error));
    Tolerance wider = *this;
    wider.typical_error *= factor;
    wider.near_tie = wider.typical_error * one_engine_tolerance.near_tie / one_engine_tolerance.typical_error;
    wider.largest_error = std::max(largest_error, worst_of_a_row * wider.typical_error);
    return wider;
}

Tolerance usual_tolerance(const Pairing& pairing, const Properties& loaded) {
    Tolerance tolerance = one_engine_tolerance;
    if (pairing.arms.base->family != pairing.arms.patch->family) {
        tolerance = tolerance.times(two_engines_factor);
    }
    if (is_coarse(pairing.load.settings, setting::cache_type_k) ||
        is_coarse(pairing.load.settings, setting::cache_type_v)) {
        tolerance = tolerance.times(coarse_cache_factor);
    }
    if (find<std::int64_t>(loaded, "experts") > 0) {
        tolerance.typical_error *= experts_factor;
        tolerance.has_experts = true;
    }
    return tolerance;
}

Tolerance tolerance_for(const Pairing& pairing, const Properties& loaded, const CheckOptions& options) {
    return options.parity == Parity::exact ? Tolerance{.exact = true}
                                           : usual_tolerance(pairing, loaded).times(options.tolerance_factor);
}

} // namespace fuselab::bench
