#include "engine/base/strings.hpp"

#include <algorithm>

namespace fuselab {
namespace {

std::string with_alphabet_moved(std::string_view text, char from, char to) {
    constexpr int letters = 26;
    std::string result(text);
    for (char& letter : result) {
        if (letter >= from && letter < from + letters) {
            letter = static_cast<char>(letter - from + to);
        }
    }
    return result;
}

} // namespace

std::string_view trimmed(std::string_view text, std::string_view blanks) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(blanks)));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
    std::vector<std::string_view> pieces;
    for (std::size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
        pieces.push_back(text.substr(0, end));
        text.remove_prefix(end + separator.size());
    }
    pieces.push_back(text);
    return pieces;
}

std::vector<std::string_view> items_of(std::string_view text, char separator) {
    std::vector<std::string_view> items = split(text, {&separator, 1});
    std::ranges::transform(items, items.begin(), [](std::string_view item) { return trimmed(item); });
    return items;
}

std::string lower_case(std::string_view text) {
    return with_alphabet_moved(text, 'A', 'a');
}

std::string upper_case(std::string_view text) {
    return with_alphabet_moved(text, 'a', 'A');
}

bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
    std::string result;
    for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
        result.append(text.substr(0, at)).append(to);
        text.remove_prefix(at + from.size());
    }
    return result.append(text);
}

std::string in_words(std::string_view name) {
    return replaced(name, "_", " ");
}

std::string last_lines(std::string_view text, int count) {
    constexpr std::size_t limit_bytes = 8192;
    text = text.substr(0, text.find_last_not_of("\r\n") + 1);
    std::size_t start = text.size();
    while (start > 0 && text.size() - start < limit_bytes && (text[start - 1] != '\n' || --count > 0)) {
        --start;
    }
    return std::string(text.substr(start));
}

std::string excerpt(std::string_view text, std::size_t length) {
    if (text.size() <= length) {
        return std::string(text);
    }
    while (length > 0 && (static_cast<unsigned char>(text[length]) & 0xC0) == 0x80) {
        --length;
    }
    return std::string(text.substr(0, length)) + "...";
}

} // namespace fuselab
