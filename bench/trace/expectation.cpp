#include "bench/trace/expectation.hpp"

#include "bench/core/kernel_name.hpp"
#include "bench/core/launch_changes.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

std::vector<std::string> trimmed_parts(std::string_view text, char separator) {
    const std::vector<std::string_view> parts = items_of(text, separator);
    return {parts.begin(), parts.end()};
}

bool names_tests(std::string_view text) {
    return (text.starts_with("pp") || text.starts_with("tg")) &&
           text.find_first_not_of("0123456789", 2) == std::string::npos;
}

bool in_scope(const Test& test, const std::string& tests) {
    const std::string name = test.name();
    return tests.empty() || name == tests ||
           (tests.size() == 2 && name.starts_with(tests) && names_tests(name));
}

/// Spaces do not count, so that "k<1,true>" finds "k<1, true>".
bool matches(std::string pattern, std::string kernel) {
    std::erase(pattern, ' ');
    std::erase(kernel, ' ');
    return pattern == kernel || fnmatch(pattern.c_str(), kernel.c_str(), 0) == 0 ||
           fnmatch(pattern.c_str(), std::string(kernel_family(kernel)).c_str(), 0) == 0;
}

struct Evidence {
    bool holds = false;
    std::string text;
};

/// The kernels of one cell.
class Tally {
public:
    explicit Tally(const Both<Census>& census)
        : kernels_(all_kernels(census.base.launches, census.patch.launches)), steps_(census.patch.steps) {}

    Evidence weigh(const Expectation& expectation) && {
        if (expectation.kind == ExpectationKind::fewer) {
            const KernelChange kernel = sum(expectation.kernel);
            return {kernel.gain() < 0, describe(kernel)};
        }
        const KernelChange gained = take_gaining_instances(expectation.kernel);
        if (gained.gain() == 0) {
            return {false, describe(sum(expectation.kernel))};
        }
        Evidence evidence{true, describe(gained)};
        for (const std::string& pattern : expectation.replaced) {
            const KernelChange old = sum(pattern);
            evidence.holds = evidence.holds && old.gain() == -gained.gain();
            evidence.text += ", " + describe(old);
        }
        return evidence;
    }

private:
    [[nodiscard]] KernelChange sum(const std::string& pattern) const {
        KernelChange total{pattern};
        for (const KernelChange& change : kernels_) {
            if (matches(pattern, change.kernel)) {
                total.base += change.base;
                total.patch += change.patch;
            }
        }
        return total;
    }

    /// They leave the tally, since a fused instance often replaces another instance of the same kernel.
    KernelChange take_gaining_instances(const std::string& pattern) {
        KernelChange total{pattern};
        std::erase_if(kernels_, [&](const KernelChange& change) {
            const bool gains = change.gain() > 0 && matches(pattern, change.kernel);
            total.base += gains ? change.base : 0;
            total.patch += gains ? change.patch : 0;
            return gains;
        });
        return total;
    }

    [[nodiscard]] std::string describe(const KernelChange& change) const {
        if (change.base != 0 || change.patch != 0) {
            return fmt::format("{} {} -> {}", change.kernel, per_step(change.base, steps_),
                               per_step(change.patch, steps_));
        }
        std::vector<std::string> families;
        families.reserve(kernels_.size());
        for (const KernelChange& known : kernels_) {
            families.emplace_back(kernel_family(known.kernel));
        }
        const std::optional<std::string> nearest = nearest_spelling(change.kernel, families);
        return fmt::format("neither arm launched {}{}", change.kernel,
                           nearest ? fmt::format(" (the nearest name is {})", *nearest) : "");
    }

    std::vector<KernelChange> kernels_;
    std::int64_t steps_;
};

/// A comma belongs to a kernel's name only among its template arguments, which a glob may leave unbracketed.
bool lists_several(std::string_view text) {
    int depth = 0;
    for (const char letter : text.substr(0, text.find('*'))) {
        depth += (letter == '<' ? 1 : 0) - (letter == '>' ? 1 : 0);
        if (letter == ',' && depth == 0) {
            return true;
        }
    }
    return false;
}

} // namespace

std::string Expectation::text() const {
    return fmt::format("{} {}{}{}{}{}", name_of(kind), kernel, replaced.empty() ? "" : "=",
                       fmt::join(replaced, "+"), tests.empty() ? "" : "@", tests);
}

Expectation parse_expectation(ExpectationKind kind, std::string_view text) {
    if (lists_several(text)) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("--expect-{} '{}' names several kernels", name_of(kind), text),
                    "repeat the flag for each");
    }
    const bool replaces = kind == ExpectationKind::replaces;
    const std::vector<std::string> scoped = trimmed_parts(text, '@');
    const std::vector<std::string> sides = trimmed_parts(scoped.front(), '=');
    Expectation expectation{.kind = kind, .kernel = sides.front()};
    if (sides.size() > 1) {
        expectation.replaced = trimmed_parts(sides[1], '+');
    }
    if (scoped.size() > 1) {
        expectation.tests = scoped[1];
    }
    const bool named = !expectation.kernel.empty() && std::ranges::count(expectation.replaced, "") == 0;
    const bool well_scoped = scoped.size() == 1 || (scoped.size() == 2 && names_tests(expectation.tests));
    if (!named || !well_scoped || sides.size() != (replaces ? 2U : 1U)) {
        throw Error(ErrorKind::bad_input, fmt::format("cannot read --expect-{} '{}'", name_of(kind), text),
                    fmt::format("write {}, and after it @tg or @pp to demand every such cell",
                                replaces ? "NEW=OLD[+OLD]" : "KERNEL"));
    }
    return expectation;
}

ExpectationResult judge_expectation(const Expectation& expectation, std::span<const Cell> cells,
                                    std::size_t patch_arm) {
    using enum ExpectationStatus;
    std::map<ExpectationStatus, std::string>
        details; // of the last cell with each status: decode says more than a prompt
    for (const Cell& cell : cells) {
        if (cell.arms.patch != patch_arm || cell.is_control || !in_scope(cell.test, expectation.tests)) {
            continue;
        }
        if (cell.census) {
            const Evidence evidence = Tally(*cell.census).weigh(expectation);
            details[evidence.holds ? holds : fails] = fmt::format("{}: {}", cell.test.name(), evidence.text);
        } else if (!cell.failed() || !expectation.tests.empty()) {
            details[not_counted] =
                fmt::format("{}: {}", cell.test.name(),
                            cell.why_no_census.empty() ? "no census was taken" : cell.why_no_census);
        }
    }
    const std::array precedence = expectation.tests.empty() ? std::array{holds, not_counted, fails}
                                                            : std::array{fails, not_counted, holds};
    for (const ExpectationStatus status : precedence) {
        if (details.contains(status)) {
            return {patch_arm, expectation.text(), status, details[status]};
        }
    }
    const std::string cell = expectation.tests.empty() ? "cell" : expectation.tests + " cell";
    return {patch_arm, expectation.text(), not_counted, fmt::format("no {} ran", cell)};
}

} // namespace fuselab::bench
