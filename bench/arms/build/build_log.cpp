#include "bench/arms/build/build_log.hpp"

#include "bench/core/encoding.hpp"
#include "engine/base/strings.hpp"

#include <algorithm>
#include <array>
#include <span>

namespace fuselab::bench::builder {
namespace {

template <std::size_t count>
bool mentions(std::string_view line, const std::array<const char*, count>& signs) {
    return std::ranges::any_of(signs, [&](std::string_view sign) { return contains(line, sign); });
}

/// gcc and clang quote source lines behind a bar, and those may hold any words.
bool quotes_source(std::string_view line) {
    const std::size_t first = line.find_first_not_of(" 0123456789");
    return first != std::string_view::npos && line[first] == '|';
}

/// CMake's message is the indented paragraph below its heading.
std::string with_message(std::span<const std::string_view> lines) {
    std::string error(lines.front());
    for (std::size_t index = 1; index < lines.size() && index <= 4 && lines[index].starts_with("  ");
         ++index) {
        error += " " + std::string(trimmed(lines[index]));
    }
    return error;
}

} // namespace

std::string first_error(std::string_view log) {
    const std::string text = plain_text(log);
    const std::vector<std::string_view> lines = split(trimmed(text), "\n");
    for (std::size_t index = 0; index < lines.size(); ++index) {
        if (lines[index].starts_with("CMake Error")) {
            return with_message(std::span(lines).subspan(index));
        }
        constexpr std::array signs = {": error",
                                      " fatal error: ",
                                      " error: ",
                                      " error   : ",
                                      " fatal   : ",
                                      ": Error: ",
                                      "undefined reference to",
                                      "multiple definition of",
                                      "cannot find -l",
                                      "No rule to make target"};
        if (mentions(lines[index], signs) && !quotes_source(lines[index]) &&
            !contains(lines[index], ": warning")) {
            return std::string(trimmed(lines[index]));
        }
    }
    return std::string(lines.back());
}

std::optional<std::string> machine_trouble(std::string_view log) {
    constexpr std::array signs = {"No space left on device",           "Disk quota exceeded",
                                  "Killed signal terminated program",  "died due to signal 9",
                                  "unable to execute command: Killed", "virtual memory exhausted"};
    for (const std::string_view line : split(log, "\n")) {
        if (mentions(line, signs) && !quotes_source(line)) {
            return std::string(trimmed(line));
        }
    }
    return std::nullopt;
}

std::vector<std::string> unused_variables(std::string_view log) {
    std::vector<std::string> names;
    const std::size_t heading = log.find("Manually-specified variables were not used");
    for (const std::string_view line : split(log.substr(std::min(heading, log.size())), "\n")) {
        if (line.starts_with("    ")) {
            names.emplace_back(trimmed(line));
        }
    }
    return names;
}

std::optional<std::string_view> progress_in(std::string_view line) {
    const std::size_t close = line.find_first_not_of("0123456789/% ", 1);
    if (!line.starts_with('[') || close == std::string_view::npos || line[close] != ']') {
        return std::nullopt;
    }
    return trimmed(line.substr(1, close - 1));
}

} // namespace fuselab::bench::builder
