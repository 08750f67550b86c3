#include "bench/config/toml_file.hpp"

#include "bench/core/encoding.hpp"
#include "bench/core/limits.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace fuselab::bench {
namespace {

/// toml++ limits the nesting of brackets, but overflows the stack on a key a.b.c of many more parts than
/// this.
constexpr std::size_t most_dots = 10'000;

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
    if (contains(line, "\u00A0")) {
        return "type a plain space in place of the no-break space";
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

} // namespace

toml::table parse_toml(std::string_view bytes, const std::string& file) {
    const std::string text = replaced(replaced(written_text(bytes, file), "\r\n", "\n"), "\r", "\n");
    if (trimmed(text).empty()) {
        throw Error(ErrorKind::bad_input, file + " is empty");
    }
    require_at_most(std::ranges::count(text, '.'), most_dots, file, "dots");
    try {
        return toml::parse(text);
    } catch (const toml::parse_error& error) {
        throw invalid_toml(error, text, file);
    }
}

} // namespace fuselab::bench
