#include "bench/trace/log_counter.hpp"

#include <fmt/core.h>

#include <regex>

namespace fuselab::bench {

struct LogCounter::Pattern {
    std::string text;
    std::regex expression;
};

LogCounter::LogCounter(const std::vector<std::string>& patterns) {
    for (const std::string& pattern : patterns) {
        try {
            patterns_.push_back({pattern, std::regex(pattern)});
        } catch (const std::regex_error& error) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("'{}' is no regular expression: {}", pattern, error.what()));
        }
    }
}

LogCounter::~LogCounter() = default;

void LogCounter::count(std::string_view text, LaunchCounts& counts) const {
    constexpr std::size_t searched_bytes = 2000; // of a line, since std::regex recurses on each character
    while (!text.empty()) {
        const std::size_t length = std::min(text.find('\n'), text.size());
        const std::string line(text.substr(0, std::min(length, searched_bytes)));
        text.remove_prefix(std::min(length + 1, text.size()));
        for (const Pattern& pattern : patterns_) {
            if (std::smatch match; std::regex_search(line, match, pattern.expression)) {
                ++counts[match.size() > 1 && match[1].matched ? match.str(1) : pattern.text];
            }
        }
    }
}

} // namespace fuselab::bench
