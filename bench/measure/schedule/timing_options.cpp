#include "bench/measure/schedule/timing_options.hpp"

#include "bench/config/values.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

template <class Target>
Apply parsed_into(Target& target, double (*parse)(std::string_view)) {
    return [&target, parse](const std::string& text) { target = parse(text); };
}

template <NamedEnum Enum>
Apply named_or_auto(std::optional<Enum>& target, const char* what) {
    return [&target, what](const std::string& text) {
        const std::string name = lower_case(text);
        std::vector<std::string> known{"auto"};
        for (const std::string_view each : names_of(Enum{})) {
            known.emplace_back(each);
        }
        if (std::ranges::count(known, name) == 0) {
            throw unknown_name(what, text, known);
        }
        target = name == "auto" ? std::nullopt : std::optional(named<Enum>(name, what));
    };
}

double parse_chance(std::string_view text) {
    const double chance = parse_number(text);
    if (chance <= 0 || chance > 0.5) {
        throw Error(ErrorKind::bad_input, fmt::format("'{}' is not a chance above 0 and at most 0.5", text));
    }
    return chance;
}

} // namespace

double TimingOptions::request_timeout_seconds() const {
    constexpr double shortest = 2;
    constexpr double usual = 300;
    return timeout_seconds.value_or(limit_seconds ? std::clamp(*limit_seconds / 3, shortest, usual) : usual);
}

Options timing_options(TimingOptions& timing) {
    return {
        {"delta", "PERCENT", "A smaller change does not matter [0.5]",
         parsed_into(timing.delta_percent, parse_percent)},
        {"precision", "PERCENT", "Go on until each interval is within this of its middle",
         parsed_into(timing.precision_percent, parse_percent)},
        {"time", "10m", "The most that the whole run may take",
         parsed_into(timing.limit_seconds, parse_seconds)},
        {"max-blocks", "N", "The most rounds for a cell [30 to 60, or no limit with --precision]",
         into(timing.max_blocks, 1)},
        {"quick", "", "Skip timing: only say whether it fired and is right", into(timing.skipped),
         Arity::toggle},
        {"alpha", "P", "The chance of any false speed verdict in the run [0.05]",
         parsed_into(timing.alpha, parse_chance)},
        {"schedule", "auto|resident|launch", "Both arms stay loaded, or one runs at a time [auto]",
         named_or_auto(timing.schedule, "schedule")},
        {"series", "auto|trimmed|total",
         "Trimmed leaves out stalls that hit both arms, as on a desktop [auto]",
         named_or_auto(timing.series, "series")},
        {"resident-arms", "N", "Load this many arms at once, so that patches share a base's starts [2]",
         into(timing.resident_arms, 2, 64)},
        {"timeout", "5m", "A request that takes longer has hung [5m, or a third of --time]",
         parsed_into(timing.timeout_seconds, parse_seconds)},
        {"wait", "5m", "The longest wait for a busy GPU, or 0 [5m]",
         [&timing](const std::string& text) {
             timing.wait_seconds = text == "0" || text == "0s" ? 0 : parse_seconds(text);
         }},
    };
}

} // namespace fuselab::bench
