#include "bench/automation/github/description.hpp"

#include "bench/config/values.hpp"
#include "bench/report/document.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

namespace fuselab::bench::github {
namespace {

constexpr std::size_t most_lines = 20;
constexpr std::size_t longest_line = 300;
constexpr std::string_view claim_prefix = "fuselab-expect:";

std::string without_comments(std::string_view markdown) {
    std::string text;
    for (std::size_t start = 0; (start = markdown.find("<!--")) != std::string_view::npos;) {
        text += markdown.substr(0, start);
        const std::size_t end = markdown.find("-->", start);
        markdown.remove_prefix(end == std::string_view::npos ? markdown.size() : end + 3);
    }
    return text.append(markdown);
}

Expectation expectation_in(std::string claim) {
    if (claim.size() > longest_line || printable(claim) != claim) {
        throw Error(ErrorKind::bad_input, "it is too long, or holds a control character");
    }
    std::erase(claim, '`');
    claim = trimmed(claim);
    const std::size_t space = std::min(claim.find(' '), claim.size());
    return parse_expectation(named<ExpectationKind>(lower_case(claim.substr(0, space)), "expectation"),
                             std::string(trimmed(claim.substr(space))));
}

} // namespace

std::vector<std::string> spoken_lines(std::string_view markdown) {
    std::vector<std::string> lines;
    std::string fence;
    std::istringstream stream(without_comments(markdown));
    for (std::string line; std::getline(stream, line);) {
        line = trimmed(line);
        if (!fence.empty()) {
            fence = line.starts_with(fence) ? "" : fence;
        } else if (line.starts_with("```") || line.starts_with("~~~")) {
            fence = line.substr(0, line.find_first_not_of(line.front()));
        } else {
            lines.push_back(line);
        }
    }
    return lines;
}

Claims read_claims(std::string_view description) {
    Claims claims;
    std::size_t count = 0;
    for (const std::string& spoken : spoken_lines(description)) {
        std::string line = spoken.substr(std::min(spoken.find_first_not_of(" \t-*`"), spoken.size()));
        if (!lower_case(line).starts_with(claim_prefix)) {
            continue;
        }
        if (++count > most_lines) {
            claims.problems.push_back(
                fmt::format("only the first {} expectations of the description count", most_lines));
            break;
        }
        std::ranges::replace(line, '\t', ' ');
        try {
            claims.expectations.push_back(expectation_in(line.substr(claim_prefix.size())));
        } catch (const Error& error) {
            claims.problems.push_back(
                fmt::format("'{}' was not taken: {}", shortened(line, 80), error.what()));
        }
    }
    return claims;
}

} // namespace fuselab::bench::github
