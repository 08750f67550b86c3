#include "bench/core/cell.hpp"

#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace fuselab::bench {

std::string Test::name() const {
    if (!benchmark.empty()) {
        return benchmark;
    }
    if (prompt > 0 && generate > 0) {
        return fmt::format("pp{}+tg{}", prompt, generate);
    }
    return prompt > 0 ? fmt::format("pp{}", prompt) : fmt::format("tg{}", generate);
}

std::string Test::unit() const {
    return benchmark.empty() ? "tokens/s" : "seconds";
}

int Cell::depth() const {
    return static_cast<int>(find(settings, setting::depth).value_or(0));
}

int Cell::sequences() const {
    return static_cast<int>(find(settings, setting::sequences).value_or(1));
}

Status Cell::status() const {
    if (failures.patch) {
        return failures.patch->status;
    }
    return failures.base ? failures.base->status : Status::ok;
}

std::optional<std::string> Cell::failed_arm() const {
    if (!failed()) {
        return std::nullopt;
    }
    if (failures.base && failures.patch) {
        return "both";
    }
    return failures.base ? "base" : "patch";
}

// The base's figure is the geometric mean over blocks, and the patch's follows from the paired change. Two
// separate means would disagree with that change whenever stalls were trimmed.
Both<double> Cell::figures() const {
    double log_rate_sum = 0;
    for (const Block& block : blocks) {
        double seconds = 0;
        for (const SlicePair& slice : block.slices) {
            seconds += slice.base;
        }
        log_rate_sum += std::log(block.work * sequences() / seconds);
    }
    const double base_rate = std::exp(log_rate_sum / static_cast<double>(blocks.size()));
    const double patch_rate = base_rate * (1 + judgement->estimate().change_percent / 100);
    if (test.benchmark.empty()) {
        return {base_rate, patch_rate};
    }
    return {1 / base_rate, 1 / patch_rate};
}

Exposure Cell::exposure() const {
    Exposure work;
    for (const Block& block : blocks) {
        work = {work.in_all + block.work, std::max(work.in_one_start, block.work)};
    }
    return work;
}

bool is_synthetic(std::string_view model) {
    return lower_case(model).starts_with("synth:");
}

} // namespace fuselab::bench
