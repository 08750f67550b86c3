#include "bench/report/wording.hpp"

#include "bench/report/cost_section.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

namespace fuselab::bench {
namespace {

std::string signed_percent(double percent) {
    return fmt::format("{:+.{}f}", percent, std::abs(percent) < 100 ? 2 : 1);
}

/// The word under which the headline counts a cell.
std::string tally_word(const Run& run, const Cell& cell, const Check* failed) {
    if (cell.failed()) {
        return "failed";
    }
    if (failed != nullptr) {
        return shows_wrong(*failed) ? "wrong" : "broken";
    }
    if (!cell.timed()) {
        return "not timed";
    }
    const std::string word(name_of(cell.judgement->verdict));
    return cell.judgement->below_delta ? fmt::format("{} within {}%", word, run.delta_percent) : word;
}

std::string told_by_arms(const Cell& cell, const Key<std::string>& key) {
    const std::string patch = find(cell.loaded.patch, key).value_or("");
    return patch.empty() ? find(cell.loaded.base, key).value_or("") : patch;
}

template <class Projection>
bool varies(const Run& run, Projection part) {
    return std::ranges::any_of(run.cells,
                               [&](const Cell& cell) { return part(cell) != part(run.cells.front()); });
}

/// The gain that a run's verdict does not show, and the cell that stands against it.
std::string gain_and_loss(const Run& run) {
    const Cell* best = nullptr;
    const Cell* worst = nullptr;
    const auto change = [](const Cell* cell) { return cell->judgement->estimate().change_percent; };
    const auto badness = [&](const Cell* cell) {
        return std::pair(cell->judgement->verdict == Verdict::slower, -change(cell));
    };
    for (const Cell& cell : run.cells) {
        if (!cell.timed() || cell.judgement->below_delta) {
            continue;
        }
        const Verdict verdict = cell.judgement->verdict;
        if (verdict == Verdict::faster && (best == nullptr || change(&cell) > change(best))) {
            best = &cell;
        } else if ((verdict == Verdict::slower || cell.judgement->may_hide_loss(run.delta_percent)) &&
                   (worst == nullptr || badness(&cell) > badness(worst))) {
            worst = &cell;
        }
    }
    if (best == nullptr || worst == nullptr) {
        return {};
    }
    return fmt::format("{} is faster at {}, but {} is {} at {}", cell_label(run, *best),
                       change_text(change(best)), cell_label(run, *worst),
                       worst->judgement->verdict == Verdict::slower ? "slower" : "undecided",
                       estimate_text(worst->judgement->estimate()));
}

} // namespace

std::string change_text(double percent) {
    return signed_percent(percent) + "%";
}

std::string interval_text(const Estimate& estimate) {
    if (!estimate.interval) {
        return "unbounded";
    }
    return signed_percent(estimate.interval->low_percent) + " to " +
           signed_percent(estimate.interval->high_percent);
}

std::string estimate_text(const Estimate& estimate) {
    return fmt::format("{} ({})", change_text(estimate.change_percent), interval_text(estimate));
}

std::string figure_text(double figure, const Test& test) {
    constexpr std::array units{" s", " ms", " us", " ns"};
    std::size_t unit = 0;
    for (; !test.benchmark.empty() && figure < 1 && unit + 1 < units.size(); ++unit) {
        figure *= 1000;
    }
    const int decimals = figure < 10 ? 3 : figure < 100 ? 2 : figure < 10'000 ? 1 : 0;
    return fmt::format("{:.{}f}{}", figure, decimals, test.benchmark.empty() ? "" : units.at(unit));
}

std::string elapsed_text(double seconds) {
    const long whole = std::lround(seconds);
    if (whole < 120) {
        return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 1 : 0);
    }
    return whole < 7200 ? fmt::format("{} min {} s", whole / 60, whole % 60)
                        : fmt::format("{} h {} min", whole / 3600, whole % 3600 / 60);
}

Tone tone_of(Verdict verdict) {
    switch (verdict) {
    case Verdict::faster:
    case Verdict::passed:
        return Tone::good;
    case Verdict::inconclusive:
    case Verdict::not_measured:
        return Tone::caution;
    case Verdict::same:
        return Tone::plain;
    default:
        return Tone::bad;
    }
}

Text CellWords::verdict(const Cell& cell) const {
    if (cell.lost()) {
        return {"job lost", Tone::caution};
    }
    if (cell.failed()) {
        const bool is_unbuilt =
            run_.arm(cell, cell.failures.patch ? Side::patch : Side::base).build_failure.has_value();
        return {fmt::format("{} ({})", is_unbuilt ? "not built" : in_words(name_of(cell.status())),
                            *cell.failed_arm()),
                cell.failures.base ? Tone::caution : Tone::bad};
    }
    if (const Check* failed = failed_check_of(cell)) {
        return {shows_wrong(*failed) ? "wrong" : "broken", Tone::bad};
    }
    if (!cell.timed()) {
        return {cell.why_not_timed.empty() ? "not timed" : cell.why_not_timed, Tone::faint};
    }
    const Verdict verdict = cell.judgement->verdict;
    if (cell.judgement->below_delta) {
        return fmt::format("{}, within {}%", name_of(verdict), run_.delta_percent);
    }
    return {std::string(name_of(verdict)), tone_of(verdict)};
}

Heading headline(const Run& run) {
    std::map<std::string, int> tally;
    for (const CellWords words(run); const Cell& cell : run.cells) {
        ++tally[tally_word(run, cell, words.failed_check_of(cell))];
    }
    std::vector<std::string> counts;
    counts.reserve(tally.size());
    for (const auto& [word, count] : tally) {
        counts.push_back(fmt::format("{} {}", count, word));
    }
    const Verdict verdict = verdict_of(run);
    const bool is_mixed = verdict == Verdict::slower || verdict == Verdict::inconclusive;
    std::vector<std::string> parts{fmt::format("{} cell{}: {}{}", run.cells.size(),
                                               run.cells.size() == 1 ? "" : "s", fmt::join(counts, ", "),
                                               run.finished ? "" : " (the run is not finished)"),
                                   is_mixed ? gain_and_loss(run) : "", cost_news(run)};
    std::erase(parts, "");
    return {{"Verdict: " + in_words(name_of(verdict)), tone_of(verdict)},
            fmt::to_string(fmt::join(parts, "; "))};
}

std::string devices_of(const Cell& cell) {
    return find(cell.settings, setting::devices).value_or(told_by_arms(cell, reported::devices));
}

std::string gpu_of(const Cell& cell) {
    return told_by_arms(cell, reported::gpu);
}

std::string model_text(const Cell& cell) {
    return cell.model.substr(cell.model.rfind('/') + 1) + (cell.is_control ? " (control)" : "");
}

std::vector<std::string> swept_settings(const Run& run) {
    std::set<std::string> keys;
    for (const Cell& cell : run.cells) {
        std::vector<std::pair<std::string, Value>> changed;
        std::ranges::set_symmetric_difference(cell.settings, run.cells.front().settings,
                                              std::back_inserter(changed));
        for (const auto& [key, value] : changed) {
            keys.insert(key);
        }
    }
    return {keys.begin(), keys.end()};
}

std::string settings_text(const Cell& cell, std::span<const std::string> keys) {
    std::vector<std::string> parts;
    for (const std::string& key : keys) {
        if (const auto found = cell.settings.find(key); found != cell.settings.end()) {
            parts.push_back(key == setting::devices.key ? to_text(found->second)
                                                        : key + "=" + to_text(found->second));
        }
    }
    return fmt::to_string(fmt::join(parts, " "));
}

std::vector<Both<std::size_t>> pairs_of(const Run& run) {
    std::vector<Both<std::size_t>> pairs;
    for (const Cell& cell : run.cells) {
        if (std::ranges::count(pairs, cell.arms) == 0) {
            pairs.push_back(cell.arms);
        }
    }
    return pairs;
}

CellWords::CellWords(const Run& run)
    : run_(run),
      swept_(swept_settings(run)),
      has_several_models_(varies(run, [](const Cell& cell) { return cell.model; })),
      has_several_bases_(varies(run, [](const Cell& cell) { return cell.arms.base; })),
      has_several_pairs_(varies(run, [](const Cell& cell) { return cell.arms; })) {
    for (std::size_t arm = 0; arm < run.arms.size(); ++arm) {
        failed_checks_.push_back(failed_check(run, arm));
    }
}

std::string CellWords::pair_text(const Both<std::size_t>& pair) const {
    const std::string& patch = run_.arms.at(pair.patch).text;
    return has_several_bases_ ? run_.arms.at(pair.base).text + " → " + patch : patch;
}

std::string CellWords::label(const Cell& cell) const {
    constexpr std::size_t longest_name = 48;
    std::vector<std::string> parts{cell.test.name(), settings_text(cell, swept_),
                                   has_several_models_ ? model_text(cell) : "",
                                   has_several_pairs_ ? shortened(pair_text(cell.arms), longest_name) : ""};
    std::erase(parts, "");
    return fmt::to_string(fmt::join(parts, ", "));
}

std::string cell_label(const Run& run, const Cell& cell) {
    return CellWords(run).label(cell);
}

Text cell_verdict(const Run& run, const Cell& cell) {
    return CellWords(run).verdict(cell);
}

} // namespace fuselab::bench
