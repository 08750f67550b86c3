// Draws SVG that is readable on light and dark pages. A picture paints its own background and follows the
// reader's colour scheme, so it stays legible even where the page around it follows another.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench::svg {

/// What a mark means. Each has a colour for either scheme.
enum class Ink { text, faint, grid, band, base, patch, good, bad };

enum class Anchor { start, middle, end };

struct Point {
    double x = 0;
    double y = 0;
};

/// Of one character, in pixels, with room to spare for wide fonts.
inline constexpr double character_width = 7;

class Canvas {
public:
    Canvas(double width, double height, std::string_view title);

    /// `middle.y` is the middle of the line.
    void text(Point middle, std::string_view words, Ink ink = Ink::text, Anchor anchor = Anchor::start);
    void heading(Point middle, std::string_view words);
    void line(Point from, Point to, Ink ink, double thickness = 1);
    void box(Point corner, Point opposite, Ink ink);
    void dot(Point centre, Ink ink, bool filled = true);

    [[nodiscard]] std::string finished() const { return content_ + "</svg>\n"; }

private:
    std::string content_;
};

/// Maps values to pixels, over a range widened to round numbers.
class Scale {
public:
    Scale(double low, double high, double low_pixel, double high_pixel, int most_steps);

    /// A value outside the range is put on its edge.
    [[nodiscard]] double operator()(double value) const;
    [[nodiscard]] std::vector<double> ticks() const;

private:
    double step_;
    double low_;
    double high_;
    double low_pixel_;
    double high_pixel_;
};

} // namespace fuselab::bench::svg
