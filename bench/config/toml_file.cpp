#include "bench/config/toml_file.hpp"

#include "bench/core/limits.hpp"
#include "engine/base/encoding.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

namespace fuselab::bench {
namespace {

/// The length of the comment or string that opens `text`, or else 1.
std::size_t token_length(std::string_view text) {
    if (text.front() == '#') {
        return std::min(text.find('\n'), text.size());
    }
    if (text.front() != '"' && text.front() != '\'') {
        return 1;
    }
    const bool is_long = text.starts_with(R"(""")") || text.starts_with("'''");
    const std::string_view quotes = text.substr(0, is_long ? 3 : 1);
    std::size_t at = quotes.size();
    while (at < text.size() && !text.substr(at).starts_with(quotes)) {
        at += text[at] == '\\' && quotes.front() == '"' ? 2 : 1;
    }
    // A long string may end in a quote or two of its own.
    return std::min(is_long ? text.find_first_not_of(quotes.front(), at) : at + 1, text.size());
}

/// toml++ limits the nesting of brackets, but overflows the stack on a long enough key such as a.b.c.
void refuse_deep_keys(std::string_view text, const std::string& file) {
    constexpr std::size_t most_parts = 16;
    std::size_t parts = 1;
    for (std::size_t at = 0; at < text.size(); at += token_length(text.substr(at))) {
        parts = contains("=,\n", text.substr(at, 1)) ? 1 : parts + (text[at] == '.' ? 1 : 0);
        if (parts > most_parts) {
            const auto line = std::ranges::count(text.substr(0, at), '\n') + 1;
            require_at_most(parts, most_parts, fmt::format("{}:{}: a key", file, line), "parts");
        }
    }
}

std::string remedy_for(std::string_view line, std::string_view fault) {
    if (contains(fault, "redefine")) {
        return "give each key once, with a list for several values";
    }
    if (contains(line, "\\")) {
        return "put a text with backslashes in single quotes";
    }
    if (std::ranges::any_of(std::array{"“", "”", "‘", "’"},
                            [&](auto quote) { return contains(line, quote); })) {
        return "use straight quotes";
    }
    return R"(write each line as key = "text", key = 0.5, key = true or key = [1, 2])";
}

Error invalid_toml(const toml::parse_error& error, std::string_view text, const std::string& file) {
    const std::vector<std::string_view> lines = split(text, "\n");
    const std::size_t number = std::clamp<std::size_t>(error.source().begin.line, 1, lines.size());
    const std::string_view line = trimmed(lines[number - 1]);
    return {ErrorKind::bad_input,
            fmt::format("{}:{}: not valid TOML: {} ({})", file, number, excerpt(line), error.description()),
            remedy_for(line, error.description())};
}

std::optional<toml::table> parse_unchanged(std::string_view text, const std::string& file) {
    refuse_deep_keys(text, file);
    try {
        return toml::parse(text);
    } catch (const toml::parse_error&) {
        return std::nullopt;
    }
}

} // namespace

toml::table parse_toml(std::string_view bytes, const std::string& file) {
    const std::string plain = plain_text(bytes);
    if (trimmed(plain).empty()) {
        throw Error(ErrorKind::bad_input, file + " is empty");
    }
    // Valid TOML is taken at its word, since a path may hold the spaces and dashes that plain text replaces.
    if (std::optional<toml::table> table =
            parse_unchanged(from_utf16(bytes).value_or(std::string(bytes)), file)) {
        return std::move(*table);
    }
    refuse_deep_keys(plain, file);
    try {
        return toml::parse(plain);
    } catch (const toml::parse_error& error) {
        throw invalid_toml(error, plain, file);
    }
}

} // namespace fuselab::bench
