#include "bench/report/pages/plots.hpp"

#include "bench/report/document.hpp"
#include "bench/report/pages/svg.hpp"
#include "bench/report/wording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <cmath>

namespace fuselab::bench {
namespace {

using svg::Anchor;
using svg::Canvas;
using svg::Ink;
using svg::Scale;

constexpr double width = 860;
constexpr double margin = 16;
constexpr double first_row = 46;
constexpr std::size_t longest_label = 48;
constexpr std::size_t longest_title = 105;

/// Where the labels of `rows` end.
template <class Row>
double label_edge(std::span<const Row> rows) {
    std::size_t characters = 0;
    for (const Row& row : rows) {
        characters = std::max(characters, std::min(display_width(row.label), longest_label));
    }
    return margin + static_cast<double>(characters) * svg::character_width;
}

Ink ink_of(const PlottedChange& change) {
    if (change.verdict == Verdict::faster) {
        return Ink::good;
    }
    return change.verdict == Verdict::slower ? Ink::bad : Ink::faint;
}

/// Holds the band and every interval.
Scale scale_of(std::span<const PlottedChange> changes, double delta_percent, double low_pixel,
               double high_pixel, int most_steps) {
    double low = -delta_percent;
    double high = delta_percent;
    for (const PlottedChange& change : changes) {
        const double centre = change.estimate.change_percent;
        const Interval interval = change.estimate.interval.value_or(Interval{centre, centre});
        low = std::min(low, interval.low_percent);
        high = std::max(high, interval.high_percent);
    }
    return {low, high, low_pixel, high_pixel, most_steps};
}

std::string tick_label(double percent) {
    return percent == 0 ? "0" : fmt::format("{:+g}%", percent);
}

void draw_trend(Canvas& canvas, const PlottedTrend& trend, double top, double bottom) {
    constexpr double left = 76;
    constexpr double right = width - margin;
    constexpr double label_width = 120;
    const Scale y = scale_of(trend.changes, trend.delta_percent, bottom, top, 4);
    canvas.text({margin, top - 18}, shortened(trend.title, longest_title));
    canvas.box({left, y(-trend.delta_percent)}, {right, y(trend.delta_percent)}, Ink::band);
    for (const double tick : y.ticks()) {
        canvas.line({left, y(tick)}, {right, y(tick)}, tick == 0 ? Ink::faint : Ink::grid);
        canvas.text({left - 8, y(tick)}, tick_label(tick), Ink::faint, Anchor::end);
    }
    const std::size_t count = trend.changes.size();
    const double spacing =
        (right - left - label_width) / static_cast<double>(std::max<std::size_t>(count, 2) - 1);
    const auto label_every = static_cast<std::size_t>(std::ceil(label_width / spacing));
    for (std::size_t index = 0; index < count; ++index) {
        const PlottedChange& change = trend.changes[index];
        const double x = left + label_width / 2 + spacing * static_cast<double>(index);
        const svg::Point point{x, y(change.estimate.change_percent)};
        if (index + 1 < count) {
            canvas.line(point, {x + spacing, y(trend.changes[index + 1].estimate.change_percent)}, Ink::base);
        }
        if (const std::optional<Interval>& interval = change.estimate.interval) {
            canvas.line({x, y(interval->low_percent)}, {x, y(interval->high_percent)}, ink_of(change), 2);
        }
        canvas.dot(point, ink_of(change), change.estimate.interval.has_value());
        if ((count - 1 - index) % label_every == 0) { // counted from the newest, which is always named
            canvas.text({x, bottom + 14}, change.label, Ink::faint, Anchor::middle);
        }
    }
}

double ratio_of(double change_percent) {
    return 1 + change_percent / 100;
}

/// Sizes lie on a logarithmic axis, from `sizes.first` to `sizes.second`.
void draw_sweep(Canvas& canvas, const PlottedSweep& sweep, const Scale& y, std::pair<int, int> sizes,
                double bottom) {
    constexpr double left = 76;
    constexpr double right = width - margin;
    constexpr double label_width = 36;
    for (const double tick : y.ticks()) {
        canvas.line({left, y(tick)}, {right, y(tick)}, Ink::grid);
        canvas.text({left - 8, y(tick)}, fmt::format("{:g}×", tick), Ink::faint, Anchor::end);
    }
    canvas.line({left, y(1)}, {right, y(1)}, Ink::faint);
    std::optional<svg::Point> last;
    double labelled_x = 0;
    for (const auto& [size, change] : sweep.by_prompt) {
        const double along = std::log(1.0 * size / sizes.first) / std::log(1.0 * sizes.second / sizes.first);
        const double ratio = ratio_of(change.estimate.change_percent);
        const svg::Point point{std::lerp(left + label_width, right - label_width, along), y(ratio)};
        if (last) {
            canvas.line(*last, point, Ink::base);
        }
        last = point;
        if (const std::optional<Interval>& interval = change.estimate.interval) {
            canvas.line({point.x, y(ratio_of(interval->low_percent))},
                        {point.x, y(ratio_of(interval->high_percent))}, ink_of(change), 2);
        }
        canvas.dot(point, ink_of(change), change.estimate.interval.has_value());
        if (point.x - labelled_x >= label_width) {
            labelled_x = point.x;
            canvas.text({point.x, bottom + 14}, change.label, Ink::faint, Anchor::middle);
            canvas.text({point.x, bottom + 30}, fmt::format("{:.3g}×", ratio), ink_of(change),
                        Anchor::middle);
        }
    }
}

} // namespace

std::string interval_plot(std::span<const PlottedChange> changes, double delta_percent) {
    constexpr double row_height = 24;
    constexpr double figures_width = 205;
    const std::string title = "Paired change in speed, with its interval";
    const double bottom = first_row + row_height * static_cast<double>(changes.size());
    const double labels = label_edge(changes);
    const Scale x = scale_of(changes, delta_percent, labels + 24, width - margin - figures_width, 6);

    Canvas canvas(width, bottom + 34, title);
    canvas.heading({margin, 22}, title);
    canvas.text({width - margin, 22}, fmt::format("right is faster; shaded: within ±{:g}%", delta_percent),
                Ink::faint, Anchor::end);
    canvas.box({x(-delta_percent), first_row}, {x(delta_percent), bottom}, Ink::band);
    for (const double tick : x.ticks()) {
        canvas.line({x(tick), first_row}, {x(tick), bottom}, tick == 0 ? Ink::faint : Ink::grid);
        canvas.text({x(tick), bottom + 14}, tick_label(tick), Ink::faint, Anchor::middle);
    }
    for (double y = first_row + row_height / 2; const PlottedChange& change : changes) {
        const Ink ink = ink_of(change);
        canvas.text({labels, y}, shortened(change.label, longest_label), Ink::text, Anchor::end);
        if (const std::optional<Interval>& interval = change.estimate.interval) {
            canvas.line({x(interval->low_percent), y}, {x(interval->high_percent), y}, ink, 2);
            for (const double end : {interval->low_percent, interval->high_percent}) {
                canvas.line({x(end), y - 5}, {x(end), y + 5}, ink, 1.5);
            }
        }
        canvas.dot({x(change.estimate.change_percent), y}, ink, change.estimate.interval.has_value());
        canvas.text({width - margin, y}, estimate_text(change.estimate), ink, Anchor::end);
        y += row_height;
    }
    return canvas.finished();
}

std::string launch_plot(const std::string& title, std::span<const PlottedLaunches> rows) {
    constexpr double row_height = 28;
    constexpr double bar_height = 9;
    constexpr double figures_width = 130;
    constexpr Both<Ink> inks{Ink::base, Ink::patch};
    const double bottom = first_row + row_height * static_cast<double>(rows.size());
    const double labels = label_edge(rows);
    double most = 0;
    for (const PlottedLaunches& row : rows) {
        most = std::max({most, row.per_step.base, row.per_step.patch});
    }
    const Scale x(0, most, labels + 12, width - margin - figures_width, 6);

    Canvas canvas(width, bottom + 34, title);
    canvas.heading({margin, 22}, shortened(title, longest_title - 20));
    for (double left = width - margin - 116; const Side side : both_sides) {
        canvas.box({left, 17}, {left + 10, 27}, inks[side]);
        canvas.text({left + 15, 22}, name_of(side), Ink::faint);
        left += 64;
    }
    for (const double tick : x.ticks()) {
        canvas.line({x(tick), first_row}, {x(tick), bottom}, tick == 0 ? Ink::faint : Ink::grid);
        canvas.text({x(tick), bottom + 14}, fmt::format("{:g}", tick), Ink::faint, Anchor::middle);
    }
    for (double y = first_row + row_height / 2; const PlottedLaunches& row : rows) {
        canvas.text({labels, y}, shortened(row.label, longest_label), Ink::text, Anchor::end);
        canvas.box({x(0), y - bar_height}, {x(row.per_step.base), y}, inks.base);
        canvas.box({x(0), y}, {x(row.per_step.patch), y + bar_height}, inks.patch);
        canvas.text({width - margin, y},
                    fmt::format("{:.5g} → {:.5g}", row.per_step.base, row.per_step.patch), Ink::text,
                    Anchor::end);
        y += row_height;
    }
    return canvas.finished();
}

std::string history_plot(std::span<const PlottedTrend> trends) {
    constexpr double panel_height = 160;
    const std::string title = "Paired change in speed, run by run";
    Canvas canvas(width, 42 + panel_height * static_cast<double>(trends.size()), title);
    canvas.heading({margin, 22}, title);
    canvas.text({width - margin, 22}, "up is faster; shaded: within delta", Ink::faint, Anchor::end);
    for (double top = 70; const PlottedTrend& trend : trends) {
        draw_trend(canvas, trend, top, top + 96);
        top += panel_height;
    }
    return canvas.finished();
}

std::string prompt_plot(std::span<const PlottedSweep> sweeps) {
    constexpr double panel_height = 176;
    std::pair<int, int> sizes{INT_MAX, 0};
    std::pair<double, double> ratios{1, 1};
    for (const PlottedSweep& sweep : sweeps) {
        for (const auto& [size, change] : sweep.by_prompt) {
            const double ratio = ratio_of(change.estimate.change_percent);
            sizes = {std::min(sizes.first, size), std::max(sizes.second, size)};
            ratios = {std::min(ratios.first, ratio), std::max(ratios.second, ratio)};
        }
    }
    const std::string title = "The patch's speed over the base's, by the tokens in the prompt";
    Canvas canvas(width, 42 + panel_height * static_cast<double>(sweeps.size()), title);
    canvas.heading({margin, 22}, title);
    canvas.text({width - margin, 22}, "up is faster", Ink::faint, Anchor::end);
    for (double top = 70; const PlottedSweep& sweep : sweeps) {
        canvas.text({margin, top - 18}, shortened(sweep.title, longest_title));
        draw_sweep(canvas, sweep, Scale(ratios.first, ratios.second, top + 96, top, 4), sizes, top + 96);
        top += panel_height;
    }
    return canvas.finished();
}

} // namespace fuselab::bench
