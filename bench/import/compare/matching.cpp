#include "bench/import/compare/matching.hpp"

#include "bench/core/limits.hpp"
#include "bench/core/shell_words.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <span>

namespace fuselab::bench::compare {
namespace {

/// How far two measurements of one test are from being the same. It orders by what matters most.
struct Distance {
    int binding = 0;     // conditions that differ and cannot be ignored
    int conflicting = 0; // other conditions that differ
    int one_sided = 0;

    auto operator<=>(const Distance&) const = default;
};

struct Nearest {
    Distance distance{std::numeric_limits<int>::max()};
    std::size_t index = 0;
    std::size_t ties = 0;

    [[nodiscard]] bool agrees() const { return ties > 0 && distance.binding + distance.conflicting == 0; }
};

/// Indices into one file's measurements, in file order.
using Rows = std::vector<std::size_t>;

/// The names of the conditions that a row states, or their values.
using Words = std::vector<std::string_view>;

class Matcher {
public:
    Matcher(const Both<std::vector<Measurement>>& files, const std::set<std::string>& ignored)
        : files_(files), ignored_(ignored) {
        std::map<std::string_view, Both<Rows>> by_test;
        for (const Side side : both_sides) {
            nearest_[side].resize(files[side].size());
            for (std::size_t index = 0; index < files[side].size(); ++index) {
                by_test[files[side][index].test][side].push_back(index);
            }
        }
        for (const auto& [test, rows] : by_test) {
            const auto base_groups = by_stated_names(Side::base, rows.base);
            const auto patch_groups = by_stated_names(Side::patch, rows.patch);
            for (const auto& [base_names, base_rows] : base_groups) {
                for (const auto& [patch_names, patch_rows] : patch_groups) {
                    offer_agreeing({base_rows, patch_rows}, deciding_names(base_names, patch_names));
                }
            }
            for (const Side side : both_sides) {
                offer_conflicting(side, rows);
            }
        }
    }

    [[nodiscard]] Matching result() const {
        Matching matching;
        for (const Side side : both_sides) {
            for (std::size_t index = 0; index < files_[side].size(); ++index) {
                const Measurement& measurement = files_[side][index];
                if (const std::optional<std::string> reason = why_unmatched(side, index)) {
                    matching.unmatched.push_back({side, measurement, *reason});
                } else if (side == Side::base) {
                    matching.pairs.push_back({measurement, files_.patch[nearest_.base[index].index]});
                }
            }
        }
        return matching;
    }

private:
    [[nodiscard]] std::map<Words, Rows> by_stated_names(Side side, const Rows& rows) const {
        constexpr std::size_t most_groups = 100; // each meets each of the other file's
        std::map<Words, Rows> groups;
        for (const std::size_t index : rows) {
            Words names;
            for (const auto& [name, value] : files_[side][index].conditions) {
                names.emplace_back(name);
            }
            groups[names].push_back(index);
        }
        require_at_most(groups.size(), most_groups, fmt::format("the {} file", name_of(side)),
                        "different sets of columns for one test");
        return groups;
    }

    [[nodiscard]] std::vector<std::string> deciding_names(const Words& base, const Words& patch) const {
        Words shared;
        std::ranges::set_intersection(base, patch, std::back_inserter(shared));
        std::vector<std::string> names(shared.begin(), shared.end());
        std::erase_if(names, [&](const std::string& name) { return ignored_.contains(name); });
        return names;
    }

    /// Each side's rows state the same names, so those that agree are all equally far apart.
    void offer_agreeing(const Both<std::span<const std::size_t>>& rows,
                        const std::vector<std::string>& names) {
        std::map<Words, Both<Rows>> by_values;
        for (const Side side : both_sides) {
            for (const std::size_t index : rows[side]) {
                Words values;
                for (const std::string& name : names) {
                    values.emplace_back(files_[side][index].conditions.at(name));
                }
                by_values[values][side].push_back(index);
            }
        }
        for (const auto& [values, agreeing] : by_values) {
            if (agreeing.base.empty() || agreeing.patch.empty()) {
                continue;
            }
            const Distance distance = between(files_.base[agreeing.base[0]], files_.patch[agreeing.patch[0]]);
            for (const Side side : both_sides) {
                const Rows& partners = agreeing[other(side)];
                for (const std::size_t index : agreeing[side]) {
                    offer(nearest_[side][index], {distance, partners[0], partners.size()});
                }
            }
        }
    }

    /// A row that agrees with none needs only a neighbour to explain why. In a long sweep that is sought
    /// round the same place in the other file.
    void offer_conflicting(Side side, const Both<Rows>& rows) {
        constexpr std::size_t most_candidates = 64;
        const std::span<const std::size_t> others = rows[other(side)];
        const std::size_t count = std::min(most_candidates, others.size());
        for (std::size_t place = 0; place < rows[side].size(); ++place) {
            const std::size_t own = rows[side][place];
            if (nearest_[side][own].agrees()) {
                continue;
            }
            const std::size_t middle = place * others.size() / rows[side].size();
            const std::size_t first = std::min(middle - std::min(middle, count / 2), others.size() - count);
            for (const std::size_t index : others.subspan(first, count)) {
                offer(nearest_[side][own],
                      {between(files_[side][own], files_[other(side)][index]), index, 1});
            }
        }
    }

    static void offer(Nearest& nearest, const Nearest& candidate) {
        if (candidate.distance < nearest.distance) {
            nearest = candidate;
        } else if (candidate.distance == nearest.distance) {
            nearest.index = std::min(nearest.index, candidate.index);
            nearest.ties += candidate.ties;
        }
    }

    [[nodiscard]] bool conflicts(const std::string& name, const std::string& value,
                                 const Measurement& other) const {
        const auto found = other.conditions.find(name);
        return found != other.conditions.end() && found->second != value && !ignored_.contains(name);
    }

    [[nodiscard]] Distance between(const Measurement& one, const Measurement& another) const {
        Distance distance{.one_sided = static_cast<int>(one.conditions.size() + another.conditions.size())};
        for (const auto& [name, value] : one.conditions) {
            distance.one_sided -= another.conditions.contains(name) ? 2 : 0;
            (is_binding(name) ? distance.binding : distance.conflicting) +=
                conflicts(name, value, another) ? 1 : 0;
        }
        return distance;
    }

    [[nodiscard]] std::string describe_conflicts(const Measurement& one, const Measurement& nearest,
                                                 bool binding) const {
        std::vector<std::string> names;
        std::vector<std::string> differences;
        for (const auto& [name, value] : one.conditions) {
            if (conflicts(name, value, nearest) && is_binding(name) == binding) {
                names.push_back(name);
                differences.push_back(fmt::format("{}: {} here, {} there", name, excerpt(value, 300),
                                                  excerpt(nearest.conditions.at(name), 300)));
            }
        }
        if (binding) {
            return differences.front();
        }
        return fmt::format("{}; if that is the change, add --ignore {}", fmt::join(differences, "; "),
                           shell_line(std::vector{fmt::to_string(fmt::join(names, ","))}));
    }

    [[nodiscard]] std::optional<std::string> why_unmatched(Side side, std::size_t index) const {
        const Nearest& nearest = nearest_[side][index];
        if (nearest.ties == 0) {
            return "the other file lacks this test";
        }
        if (!nearest.agrees()) {
            return describe_conflicts(files_[side][index], files_[other(side)][nearest.index],
                                      nearest.distance.binding > 0);
        }
        const Nearest& back = nearest_[other(side)][nearest.index];
        if (back.distance < nearest.distance) {
            return fmt::format("line {} matches the other file's row more closely",
                               files_[side][back.index].line);
        }
        if (nearest.ties > 1 || back.ties > 1) {
            const Side crowded = nearest.ties > 1 ? other(side) : side;
            return fmt::format("{0} rows of the {1} file fit; choose with --{1}-part, or add --pool if they "
                               "are starts of one build",
                               nearest.ties > 1 ? nearest.ties : back.ties, name_of(crowded));
        }
        return std::nullopt;
    }

    const Both<std::vector<Measurement>>& files_;
    const std::set<std::string>& ignored_;
    Both<std::vector<Nearest>> nearest_;
};

} // namespace

Matching match(const Both<std::vector<Measurement>>& files, const std::set<std::string>& ignored) {
    return Matcher(files, ignored).result();
}

} // namespace fuselab::bench::compare
