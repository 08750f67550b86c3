#include "bench/core/encoding.hpp"

#include "bench/core/limits.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>
#include <unicode/ucnv.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace fuselab::bench {
namespace {

/// ICU puts U+FFFD for what is not valid in `encoding`.
std::string as_valid_utf8(std::string_view bytes, const char* encoding) {
    require_at_most(bytes.size(), INT32_MAX / 3, "the text", "bytes");
    const auto convert = [&](std::string& text) {
        UErrorCode status = U_ZERO_ERROR;
        return ucnv_convert("UTF-8", encoding, text.data(), static_cast<std::int32_t>(text.size()),
                            bytes.data(), static_cast<std::int32_t>(bytes.size()), &status);
    };
    std::string text;
    text.resize(convert(text)); // with no room it gives the length
    convert(text);
    return text;
}

} // namespace

std::string without_byte_order_mark(std::string_view bytes) {
    UErrorCode status = U_ZERO_ERROR;
    std::int32_t mark = 0;
    const std::string_view start = bytes.substr(0, 8);
    const char* encoding =
        ucnv_detectUnicodeSignature(start.data(), static_cast<std::int32_t>(start.size()), &mark, &status);
    return encoding == nullptr ? std::string(bytes) : as_valid_utf8(bytes.substr(mark), encoding);
}

std::string written_text(std::string_view bytes, const std::string& file) {
    std::string text = without_byte_order_mark(bytes);
    const std::string valid = as_valid_utf8(std::string_view(text).substr(0, text.find('\0')), "UTF-8");
    if (valid != text) {
        const auto line = std::count(text.begin(), std::ranges::mismatch(text, valid).in1, '\n') + 1;
        throw Error(ErrorKind::bad_input, fmt::format("{}:{}: this is not UTF-8 text", file, line),
                    "save the file as UTF-8, or as UTF-16 with a byte order mark");
    }
    return text;
}

std::string plain_text(std::string_view bytes) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 10> plainer = {{
        {"\r\r\n", "\n"},
        {"\r\n", "\n"},
        {"\r", "\n"},
        {"\u00A0", " "},
        {"\u202F", " "},
        {"\u2009", " "},
        {"\u2212", "-"},
        {"\u2013", "-"},
        {"\u200B", ""},
        {"\uFEFF", ""}, // where files were joined
    }};
    std::string text = as_valid_utf8(without_byte_order_mark(bytes), "UTF-8");
    std::size_t kept = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text[at] == '\x1B' && text[at + 1] == '[') {
            at = std::min(text.size(), text.find_first_not_of("0123456789;?", at + 2));
        } else if (static_cast<unsigned char>(text[at]) >= ' ' || contains("\t\n\r", {&text[at], 1})) {
            text[kept++] = text[at];
        }
    }
    text.resize(kept);
    for (const auto& [from, to] : plainer) {
        if (contains(text, from)) {
            text = replaced(text, from, to);
        }
    }
    return text;
}

} // namespace fuselab::bench
