#include "bench/automation/github/clock_audit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace fuselab::bench::github {
namespace {

double middle_of(std::vector<double> values) {
    const auto middle = values.begin() + std::ssize(values) / 2;
    std::ranges::nth_element(values, middle);
    return *middle;
}

} // namespace

bool ClockAudit::Kind::operator<(const Kind& other) const {
    return std::tie(model, settings, test) < std::tie(other.model, other.settings, other.test);
}

void ClockAudit::add(Side side, const Load& load, const SelfTiming& timing) {
    const std::scoped_lock lock(mutex_);
    Seconds& seconds = seconds_[{load.model, load.settings, timing.test.name()}][side];
    seconds.reported.push_back(timing.reported_seconds);
    seconds.unreported.push_back(std::max(timing.clock_seconds - timing.reported_seconds, 0.0));
}

std::optional<Failure> ClockAudit::finding() const {
    constexpr std::size_t fewest_requests = 3;
    constexpr double slack_seconds = 0.005; // a process that is woken late
    constexpr double slack_share = 0.02;
    for (const auto& [kind, seconds] : seconds_) {
        if (std::min(seconds.base.reported.size(), seconds.patch.reported.size()) < fewest_requests) {
            continue;
        }
        const double reported = middle_of(seconds.patch.reported);
        const Both<double> unreported{middle_of(seconds.base.unreported),
                                      middle_of(seconds.patch.unreported)};
        if (unreported.patch > 2 * unreported.base + std::max(slack_seconds, slack_share * reported)) {
            return Failure{
                Status::timeout,
                fmt::format("it reports {:.3g} s for {}, and takes {:.3g} s more by the lab's clock; "
                            "the base takes {:.3g} s more than it reports",
                            reported, kind.test, unreported.patch, unreported.base)};
        }
    }
    return std::nullopt;
}

} // namespace fuselab::bench::github
