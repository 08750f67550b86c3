#include "bench/report/pages/svg.hpp"

#include "bench/report/document.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace fuselab::bench::svg {
namespace {

struct Paint {
    std::string_view name;
    std::string_view light;
    std::string_view dark;
};

// By Ink, and then the background. Good and bad are blue and orange, which colour-blind readers tell apart.
constexpr std::array<Paint, 9> paints{{{"text", "#1f2328", "#e6edf3"},
                                       {"faint", "#59636e", "#9ba5b0"},
                                       {"grid", "#d8dee4", "#30363d"},
                                       {"band", "#e9edf1", "#222933"},
                                       {"base", "#8c959f", "#768390"},
                                       {"patch", "#0969da", "#58a6ff"},
                                       {"good", "#0969da", "#58a6ff"},
                                       {"bad", "#c4500a", "#f79a4e"},
                                       {"page", "#ffffff", "#0d1117"}}};

std::string_view class_of(Ink ink) {
    return paints.at(static_cast<std::size_t>(ink)).name;
}

std::string rules(std::string_view Paint::* scheme) {
    std::string result;
    for (const Paint& paint : paints) {
        result += fmt::format(".{}{{color:{}}}", paint.name, paint.*scheme);
    }
    return result;
}

/// 1, 2 or 5 times a power of ten, and at least `least`.
double round_step(double least) {
    const double power = std::pow(10.0, std::floor(std::log10(least)));
    for (const double multiple : {1, 2, 5}) {
        if (multiple * power >= least) {
            return multiple * power;
        }
    }
    return 10 * power;
}

} // namespace

Canvas::Canvas(double width, double height, std::string_view title)
    : content_(fmt::format(
          R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:.0f}" height="{1:.0f}" viewBox="0 0 {0:.0f} {1:.0f}" role="img" font-family="Helvetica,Arial,sans-serif" font-size="12">
<title>{2}</title>
<style>{3}
@media (prefers-color-scheme:dark){{{4}}}</style>
<rect class="page" width="100%" height="100%" rx="6" fill="currentColor"/>
)",
          width, height, xml_escaped(title), rules(&Paint::light), rules(&Paint::dark))) {}

void Canvas::text(Point middle, std::string_view words, Ink ink, Anchor anchor) {
    constexpr std::array<std::string_view, 3> anchors{"start", "middle", "end"};
    content_ +=
        fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="currentColor">{}</text>)"
                    "\n",
                    class_of(ink), middle.x, middle.y + 4, anchors.at(static_cast<std::size_t>(anchor)),
                    xml_escaped(words));
}

void Canvas::heading(Point middle, std::string_view words) {
    content_ += R"(<g font-weight="bold">)";
    text(middle, words);
    content_ += "</g>\n";
}

void Canvas::line(Point from, Point to, Ink ink, double thickness) {
    content_ += fmt::format(
        R"(<path class="{}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}" stroke="currentColor" stroke-width="{}"/>)"
        "\n",
        class_of(ink), from.x, from.y, to.x, to.y, thickness);
}

void Canvas::box(Point corner, Point opposite, Ink ink) {
    content_ +=
        fmt::format(R"(<path class="{}" d="M{:.1f} {:.1f}H{:.1f}V{:.1f}H{:.1f}Z" fill="currentColor"/>)"
                    "\n",
                    class_of(ink), corner.x, corner.y, opposite.x, opposite.y, corner.x);
}

void Canvas::dot(Point centre, Ink ink, bool filled) {
    content_ += fmt::format(
        R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="3" fill="{}" stroke="currentColor" stroke-width="1.5"/>)"
        "\n",
        class_of(ink), centre.x, centre.y, filled ? "currentColor" : "none");
}

Scale::Scale(double low, double high, double low_pixel, double high_pixel, int most_steps)
    : step_(round_step((high > low ? high - low : 1) / most_steps)),
      low_(std::floor(low / step_) * step_),
      high_(std::max(std::ceil(high / step_) * step_, low_ + step_)),
      low_pixel_(low_pixel),
      high_pixel_(high_pixel) {}

double Scale::operator()(double value) const {
    return std::lerp(low_pixel_, high_pixel_, std::clamp((value - low_) / (high_ - low_), 0.0, 1.0));
}

std::vector<double> Scale::ticks() const {
    std::vector<double> values;
    for (long index = std::lround(low_ / step_); index <= std::lround(high_ / step_); ++index) {
        values.push_back(static_cast<double>(index) * step_);
    }
    return values;
}

} // namespace fuselab::bench::svg
