#include "bench/checks/launch_watch.hpp"

#include "bench/core/kernel_name.hpp"
#include "bench/core/launch_changes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace fuselab::bench {

KernelNames kernels_of_the_patch(const Cell& cell) {
    KernelNames kernels;
    if (cell.census && cell.census->patch.source != "log") {
        for (const KernelChange& change :
             changed_kernels(cell.census->base.launches, cell.census->patch.launches)) {
            if (change.gain() > 0) {
                kernels.insert(change.kernel);
            }
        }
    }
    return kernels;
}

std::optional<CensusSource> tracer_of(std::span<const Cell> cells) {
    for (const Cell& cell : cells) {
        if (cell.census && std::ranges::count(names_of(CensusSource{}), cell.census->patch.source) > 0) {
            return named<CensusSource>(cell.census->patch.source, "tracer");
        }
    }
    return std::nullopt;
}

void note_kernels(Check& check, KernelNames kernels, const std::optional<LaunchCounts>& launches) {
    check.figures[figure::launches_counted.key] = launches.has_value();
    if (!launches) {
        return;
    }
    const std::size_t all = kernels.size();
    std::erase_if(kernels, [&](const std::string& kernel) { return launches->contains(kernel); });
    check.figures["patch_kernels"] = static_cast<std::int64_t>(all);
    if (!kernels.empty()) {
        check.figures[figure::kernels_left_out.key] = fmt::to_string(fmt::join(kernels, "\n"));
        check.summary += fmt::format("; {} of the patch's {} kernels never ran in it", kernels.size(), all);
    }
}

LaunchWatch::LaunchWatch(Arm arm, std::optional<CensusSource> tracer) : arm_(std::move(arm)) {
    if (tracer) {
        collector_ = make_collector(*tracer, arm_.environment);
        arm_.environment = collector_->injected(arm_.environment);
        std::ranges::copy(collector_->launcher(), std::back_inserter(arm_.wrapper));
    }
}

Load LaunchWatch::listening(Load load) const {
    if (collector_) {
        load.on_log = [collector = collector_.get()](std::string_view piece) { collector->hear(piece); };
    }
    return load;
}

void LaunchWatch::begin(Session& session) {
    if (!collector_) {
        [[maybe_unused]] const auto so_far = session.census();
    }
    span_ = {.start_ns = quiet_moment_ns()};
}

void LaunchWatch::end(Session& session) {
    span_->end_ns = quiet_moment_ns();
    if (collector_) {
        return;
    }
    if (const Outcome<LaunchCounts> counts = session.census()) {
        for (const auto& [kernel, count] : *counts) {
            own_counts_[short_kernel_name(kernel)] += count;
        }
    }
}

std::optional<LaunchCounts> LaunchWatch::launches() const {
    LaunchCounts counts = own_counts_;
    if (collector_) {
        if (const Trace trace = collector_->read(); trace.problem().empty()) {
            counts = span_ ? trace.counts(std::array{*span_}) : trace.counts();
        }
    }
    return counts.empty() ? std::nullopt : std::optional(counts);
}

} // namespace fuselab::bench
