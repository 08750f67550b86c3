#include "bench/core/limits.hpp"
#include "bench/import/readers.hpp"
#include "engine/base/strings.hpp"

#include <cmath>

namespace fuselab::bench::imported {

// "prompt eval time = 119137.26 ms / 65552 tokens ( 1.82 ms per token, 550.22 tokens per second)"
void read_timing_lines(std::span<const std::string_view> lines, Results& results) {
    int part = 1;
    std::int64_t prompt = 0; // of the request, which its decoding follows
    for (std::size_t index = 0; index < lines.size(); ++index) {
        const std::string_view line = lines[index];
        if (contains(line, "load time =")) {
            part = next_part(results);
        }
        if (!contains(line, "eval time =")) {
            continue;
        }
        const int number = static_cast<int>(index) + 1;
        const bool is_prompt = contains(line, "prompt eval time");
        const std::optional<std::int64_t> tokens = parse_count(word_after(line, "ms /"), DecimalMark::point);
        const std::optional<double> rate = printed_number(word_after(line, "per token,"));
        prompt = is_prompt ? tokens.value_or(0) : prompt;
        if (!tokens || !contains(line, "tokens per second")) {
            results.warnings.push_back(at_line(number, "the timing is cut off, and is left out"));
        } else if (*tokens > 0 && rate > 0 && std::isfinite(*rate)) {
            require_at_most(results.speeds.size() + 1, ImportLimits::rows, "the file", "rows");
            const Workload work = is_prompt ? Workload{*tokens} : Workload{0, *tokens, prompt};
            results.speeds.push_back({number, part, test_name({work.prompt, work.generate}), work, *rate});
        }
    }
}

} // namespace fuselab::bench::imported
