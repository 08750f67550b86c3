#include "engine/base/spelling.hpp"

#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace fuselab {
namespace {

std::string folded(std::string_view name) {
    return replaced(lower_case(name), "-", "_");
}

/// Insertions, deletions, substitutions and swaps of neighbours, one each.
std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> two_back(to.size() + 1);
    std::vector<std::size_t> previous(to.size() + 1);
    std::vector<std::size_t> current(to.size() + 1);
    std::iota(previous.begin(), previous.end(), 0);
    for (std::size_t i = 1; i <= from.size(); ++i) {
        current[0] = i;
        for (std::size_t j = 1; j <= to.size(); ++j) {
            const std::size_t substitution = previous[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1);
            current[j] = std::min({previous[j] + 1, current[j - 1] + 1, substitution});
            if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
                current[j] = std::min(current[j], two_back[j - 2] + 1);
            }
        }
        two_back.swap(previous);
        previous.swap(current);
    }
    return previous.back();
}

} // namespace

std::optional<std::string> nearest_spelling(std::string_view typed, std::span<const std::string> known) {
    const std::string wanted = folded(typed);
    std::size_t best_distance = std::max<std::size_t>(1, (wanted.size() + 1) / 3) + 1;
    std::optional<std::string> best;
    for (const std::string& name : known) {
        const std::size_t distance = edit_distance(wanted, folded(name));
        if (distance < best_distance) {
            best_distance = distance;
            best = name;
        }
    }
    return best;
}

Error unknown_name(std::string_view what, std::string_view typed, std::span<const std::string> known) {
    const std::optional<std::string> nearest = nearest_spelling(typed, known);
    const std::string remedy = nearest ? fmt::format("did you mean '{}'?", *nearest)
                                       : fmt::format("choose from {}", fmt::join(known, ", "));
    return {ErrorKind::bad_input, fmt::format("unknown {} '{}'", what, typed), remedy};
}

} // namespace fuselab
