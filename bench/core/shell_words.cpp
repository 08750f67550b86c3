#include "bench/core/shell_words.hpp"

#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace fuselab::bench {
namespace {

/// Inside double quotes a backslash protects only these.
bool is_escapable(char letter, char quote) {
    return quote == 0 || (quote == '"' && std::string_view("\"\\$`").find(letter) != std::string_view::npos);
}

} // namespace

std::vector<std::string> split_words(std::string_view line) {
    std::vector<std::string> words;
    bool in_word = false;
    char quote = 0;
    for (std::size_t i = 0; i < line.size(); ++i) {
        const char letter = line[i];
        if (quote == 0 && (letter == ' ' || letter == '\t' || letter == '\n')) {
            in_word = false;
            continue;
        }
        if (!in_word) {
            words.emplace_back();
            in_word = true;
        }
        if (letter == '\\' && i + 1 < line.size() && is_escapable(line[i + 1], quote)) {
            words.back() += line[++i];
        } else if (quote != 0 && letter == quote) {
            quote = 0;
        } else if (quote == 0 && (letter == '"' || letter == '\'')) {
            quote = letter;
        } else {
            words.back() += letter;
        }
    }
    if (quote != 0) {
        throw Error(ErrorKind::bad_input, fmt::format("the quote {} is never closed in: {}", quote, line));
    }
    return words;
}

std::string shell_line(std::span<const std::string> words) {
    const auto is_safe = [](unsigned char letter) {
        return std::isalnum(letter) != 0 ||
               std::string_view("-_./:=,+@%").find(static_cast<char>(letter)) != std::string_view::npos;
    };
    std::string line;
    for (const std::string& word : words) {
        const std::string quote = !word.empty() && std::ranges::all_of(word, is_safe) ? "" : "'";
        line += (line.empty() ? "" : " ") + quote;
        for (const char letter : word) {
            line += letter == '\'' ? R"('\'')" : std::string(1, letter);
        }
        line += quote;
    }
    return line;
}

std::vector<std::string> through_shell(const std::string& line) {
    return {"/bin/sh", "-c", line};
}

void add_arguments(std::vector<std::string>& command, std::span<const std::string> more) {
    if (!more.empty() && !command.empty() && command == through_shell(command.back())) {
        command.back() = fmt::format("{} {}", trimmed(command.back()), shell_line(more));
    } else {
        command.insert(command.end(), more.begin(), more.end());
    }
}

} // namespace fuselab::bench
