#include "bench/core/device.hpp"
#include "bench/core/differences.hpp"
#include "bench/report/run_report.hpp"
#include "bench/report/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace fuselab::bench {
namespace {

constexpr std::size_t screen_width = 88;

std::string fitted(const std::string& text, Detail detail, std::size_t width = screen_width) {
    return detail == Detail::screen ? shortened(text, width) : text;
}

template <class Projection>
std::string distinct(const Run& run, Projection text_of, std::string_view separator = ", ") {
    std::vector<std::string> texts;
    for (const Cell& cell : run.cells) {
        if (std::string text = text_of(cell); !text.empty() && std::ranges::count(texts, text) == 0) {
            texts.push_back(std::move(text));
        }
    }
    return fmt::to_string(fmt::join(texts, separator));
}

std::string place_of(const Run& run, const Cell& cell) {
    std::string place = devices_of(cell);
    std::string hardware = gpu_of(cell);
    if (names_cpu(place) && run.machine.contains("cpu")) {
        hardware = run.machine.at("cpu");
    }
    if (const auto logical = find(cell.settings, setting::logical_devices)) {
        hardware += fmt::format("{}shown as {} logical devices", hardware.empty() ? "" : ", ", *logical);
    }
    return place.empty() || hardware.empty() ? place + hardware : fmt::format("{} ({})", place, hardware);
}

bool was_given(const Run& run, const SettingDefinition& setting) {
    return std::ranges::any_of(run.origin.settings, [&](const std::string& given) {
        return given.starts_with(fmt::format("{}=", setting.flag));
    });
}

/// Empty unless every arm has it.
std::string shared_fact(const Run& run, const std::string& name) {
    const auto value_in = [&](const Arm& arm) { return arm.fact(name); };
    const std::string first = run.arms.empty() ? "" : value_in(run.arms.front());
    return std::ranges::count(run.arms, first, value_in) == std::ssize(run.arms) ? first : "";
}

std::string build_text(const Run& run) {
    const std::string alignment = shared_fact(run, "alignment");
    std::vector<std::string> parts{shared_fact(run, "optimisation"),
                                   alignment.empty() ? "" : "functions aligned alike, to " + alignment};
    std::erase(parts, "");
    return fmt::to_string(fmt::join(parts, ", "));
}

/// The settings that all cells share. A screen leaves out those that have their default.
std::string shared_settings(const Run& run, Detail detail) {
    const std::vector<std::string> swept = swept_settings(run);
    const Cell& cell = run.cells.front();
    std::vector<std::string> keys;
    for (const auto& [key, value] : cell.settings) {
        const AnySetting* known = setting::with_key(key);
        const bool is_notable = key == setting::threads.key
                                    ? names_cpu(devices_of(cell)) || was_given(run, *known)
                                    : known == nullptr || to_text(value) != known->pinned;
        if (std::ranges::count(swept, key) == 0 && key != setting::devices.key &&
            (is_notable || detail == Detail::full)) {
            keys.push_back(key);
        }
    }
    return settings_text(cell, keys);
}

/// Facts of how an arm was made, which differ whenever the commits do.
bool is_bookkeeping(const Difference& difference) {
    constexpr std::array facts{"compiled", "merge-base with", "subject", "tree"};
    return difference.kind == DifferenceKind::fact && std::ranges::count(facts, difference.what) > 0;
}

std::string difference_text(const Difference& difference, Detail detail) {
    const auto shown = [&](const std::string& value) {
        constexpr std::size_t sum_digits = 12;
        if (value.empty()) {
            return std::string(difference.kind == DifferenceKind::environment ? "(as inherited)" : "(none)");
        }
        if (difference.what == "commit" && detail == Detail::screen) {
            return short_commit(value);
        }
        return difference.kind == DifferenceKind::file ? value.substr(0, sum_digits)
                                                       : fitted(value, detail, screen_width / 2);
    };
    return fmt::format("{}: {} → {}", difference.what, shown(difference.values.base),
                       shown(difference.values.patch));
}

std::vector<std::string> difference_lines(const Arm& base, const Arm& patch, Detail detail) {
    if (are_identical(base, patch)) {
        return {"nothing: the arms are identical, a control"};
    }
    std::vector<Difference> found = differences(base, patch);
    if (base.family != patch.family) { // they share no file and no option
        std::erase_if(found, [&](const Difference& each) {
            return each.kind != DifferenceKind::environment &&
                   (each.what != "commit" || detail == Detail::screen);
        });
    }
    if (detail == Detail::screen) { // arms of other names say so themselves
        std::erase_if(found, [&](const Difference& each) {
            return is_bookkeeping(each) ||
                   (each.kind == DifferenceKind::arguments && base.text != patch.text);
        });
    }
    std::vector<std::string> lines;
    std::vector<std::string> files;
    for (const Difference& difference : found) {
        if (difference.kind == DifferenceKind::file && detail == Detail::screen) {
            files.push_back(difference.what);
        } else {
            lines.push_back(difference_text(difference, detail));
        }
    }
    constexpr std::size_t most_lines = 4;
    if (detail == Detail::screen && lines.size() > most_lines + 1) {
        lines[most_lines] = fmt::format("and {} more", lines.size() - most_lines);
        lines.resize(most_lines + 1);
    }
    if (!files.empty()) {
        std::ranges::sort(files, {},
                          [](const std::string& name) { return std::pair(!is_llama_library(name), name); });
        const std::size_t named = std::min<std::size_t>(files.size(), 3);
        lines.push_back(
            fmt::format("loaded files: {}{}", fmt::join(std::span(files).first(named), ", "),
                        named < files.size() ? fmt::format(" and {} more", files.size() - named) : ""));
    }
    return lines;
}

} // namespace

std::string unusual_settings(const Run& run) {
    return run.cells.empty() ? "" : shared_settings(run, Detail::screen);
}

Document arms_section(const Run& run, Detail detail) {
    Table table{.columns = {{}, {}}};
    const auto add = [&](const char* label, const std::string& text, Tone tone = Tone::plain) {
        if (!text.empty()) {
            table.rows.push_back({{label, Tone::faint}, {fitted(text, detail), tone}});
        }
    };
    add("title", run.title);
    if (ablation_section(run).empty()) {
        for (std::optional<std::size_t> last_base; const Both<std::size_t>& pair : pairs_of(run)) {
            if (std::exchange(last_base, pair.base) != pair.base) {
                add("base", run.arms.at(pair.base).text, Tone::code);
            }
            add("patch", run.arms.at(pair.patch).text, Tone::code);
            for (const std::string& line :
                 difference_lines(run.arms.at(pair.base), run.arms.at(pair.patch), detail)) {
                add("differs", line);
            }
        }
    }
    add("built", build_text(run));
    add("options", shared_fact(run, "options"), Tone::code);
    add("model", distinct(run, model_text), Tone::code);
    add("device", distinct(run, [&](const Cell& cell) { return place_of(run, cell); }, "; "));
    if (!run.cells.empty()) {
        if (const std::string settings = shared_settings(run, detail); !settings.empty()) { // never cut short
            table.rows.push_back({{"settings", Tone::faint}, settings});
        }
    }
    return {table};
}

} // namespace fuselab::bench
