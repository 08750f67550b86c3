#include "bench/core/limits.hpp"
#include "bench/import/readers.hpp"
#include "engine/base/strings.hpp"

#include <cmath>

namespace fuselab::bench::imported {

// "MULTI_ADD ADD: 122976 x 3.102 us = 381553 us". Older versions print no total.
void read_vulkan_timings(std::span<const std::string_view> lines, Results& results) {
    std::map<std::string_view, std::size_t> places; // each graph prints a table of its own
    bool in_table = false;
    for (std::size_t index = 0; index < lines.size(); ++index) {
        const std::string_view line = trimmed(lines[index]);
        in_table = line.ends_with("Vulkan Timings:") || (in_table && !line.starts_with("Total time:"));
        const std::size_t colon = line.rfind(": ");
        if (!in_table || colon == std::string_view::npos || !contains(line.substr(colon), " x ")) {
            continue;
        }
        const int number = static_cast<int>(index) + 1;
        const std::string_view figures = line.substr(colon);
        const std::optional<std::int64_t> count = parse_count(word_after(figures, ":"), DecimalMark::point);
        const std::optional<double> each = printed_number(word_after(figures, " x "));
        if (!count || !each || !std::isfinite(*each) || !contains(figures, " us")) {
            results.warnings.push_back(at_line(number, "the timing is cut off, and is left out"));
            continue;
        }
        const std::string_view name = line.substr(0, colon);
        const auto [place, is_new] = places.try_emplace(name, results.kernels.size());
        if (is_new) {
            require_at_most(places.size(), ImportLimits::rows, "the file", "rows");
            results.kernels.push_back({.line = number,
                                       .name = std::string(name),
                                       .instance = std::string(name),
                                       .seconds = 0,
                                       .is_operation = true});
        }
        KernelRow& row = results.kernels[place->second];
        require_at_most(row.count += *count, ImportLimits::launches, "an operation", "launches");
        const double total = static_cast<double>(*count) * *each;
        *row.seconds += 1e-6 * (figures.ends_with(" us") || contains(figures, " us (")
                                    ? printed_number(word_after(figures, "us =")).value_or(total)
                                    : total);
    }
}

} // namespace fuselab::bench::imported
