#include "engine/base/encoding.hpp"

#include <algorithm>
#include <array>

namespace fuselab {
namespace {

constexpr char32_t byte_order_mark = 0xFEFF;
constexpr char32_t replacement_character = 0xFFFD;

void append_utf8(std::string& text, char32_t code) {
    constexpr std::array<unsigned, 4> lead_bits = {0x00, 0xC0, 0xE0, 0xF0};
    const int followers = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    text += static_cast<char>(lead_bits[followers] | (code >> (6 * followers)));
    for (int index = followers - 1; index >= 0; --index) {
        text += static_cast<char>(0x80 | ((code >> (6 * index)) & 0x3F));
    }
}

bool is_surrogate(char32_t code) {
    return code >= 0xD800 && code <= 0xDFFF;
}

/// Takes one character off `bytes`: a UTF-8 sequence where there is a valid one, else a Latin-1 byte.
char32_t take_character(std::string_view& bytes) {
    constexpr std::array<char32_t, 4> smallest = {0, 0x80, 0x800, 0x10000};
    const auto lead = static_cast<unsigned char>(bytes.front());
    const std::size_t followers = lead < 0xC0 || lead > 0xF4 ? 0 : lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
    char32_t code = lead & (0x3FU >> followers);
    bool valid = followers > 0 && followers < bytes.size();
    for (std::size_t index = 1; valid && index <= followers; ++index) {
        const auto follower = static_cast<unsigned char>(bytes[index]);
        valid = (follower & 0xC0) == 0x80;
        code = code << 6 | (follower & 0x3FU);
    }
    valid = valid && code >= smallest[followers] && code <= 0x10FFFF && !is_surrogate(code);
    bytes.remove_prefix(valid ? followers + 1 : 1);
    return valid ? code : lead;
}

/// Skips what follows the escape character of a terminal's control sequence, such as "[1;32m".
void skip_control_sequence(std::string_view& bytes) {
    if (bytes.starts_with('[')) {
        const std::size_t last = bytes.find_first_not_of("0123456789;?", 1);
        bytes.remove_prefix(last == std::string_view::npos ? bytes.size() : last + 1);
    }
}

enum class ByteOrder { little_endian, big_endian };

std::optional<ByteOrder> utf16_order(std::string_view bytes) {
    if (bytes.starts_with("\xFF\xFE")) {
        return ByteOrder::little_endian;
    }
    if (bytes.starts_with("\xFE\xFF")) {
        return ByteOrder::big_endian;
    }
    // Without a mark: these files are mostly ASCII, which has a zero in every other byte.
    const std::string_view start = bytes.substr(0, 512);
    std::array<std::size_t, 2> zeros{};
    for (std::size_t index = 0; index < start.size(); ++index) {
        zeros[index % 2] += start[index] == '\0' ? 1 : 0;
    }
    if (std::max(zeros[0], zeros[1]) * 3 <= start.size() || std::min(zeros[0], zeros[1]) > 0) {
        return std::nullopt;
    }
    return zeros[1] > 0 ? ByteOrder::little_endian : ByteOrder::big_endian;
}

} // namespace

std::optional<std::string> from_utf16(std::string_view bytes) {
    const std::optional<ByteOrder> order = utf16_order(bytes);
    if (!order) {
        return std::nullopt;
    }
    const std::size_t high = *order == ByteOrder::little_endian ? 1 : 0;
    const auto unit = [&](std::size_t at) -> char32_t {
        return static_cast<unsigned char>(bytes[at + high]) << 8 |
               static_cast<unsigned char>(bytes[at + 1 - high]);
    };
    std::string text;
    for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
        char32_t code = unit(at);
        if ((code & 0xFC00) == 0xD800 && at + 3 < bytes.size() && (unit(at + 2) & 0xFC00) == 0xDC00) {
            at += 2;
            code = 0x10000 + ((code & 0x3FF) << 10 | (unit(at) & 0x3FF));
        }
        if (code != byte_order_mark) {
            append_utf8(text, is_surrogate(code) ? replacement_character : code);
        }
    }
    return text;
}

std::string plain_text(std::string_view bytes) {
    const std::optional<std::string> converted = from_utf16(bytes);
    std::string_view rest = converted ? *converted : bytes;
    std::string text;
    text.reserve(rest.size());
    while (!rest.empty()) {
        const char32_t code = take_character(rest);
        if (code == '\x1B') {
            skip_control_sequence(rest);
        } else if (code == '\r') {
            text += rest.starts_with('\n') || rest.starts_with('\r') ? "" : "\n";
        } else if (code == U'\u00A0' || code == U'\u202F' || code == U'\u2009') {
            text += ' ';
        } else if (code == U'\u2212' || code == U'\u2013') {
            text += '-';
        } else if (code == '\n' || code == '\t' ||
                   (code >= ' ' && code != byte_order_mark && code != U'\u200B')) {
            append_utf8(text, code);
        }
    }
    return text;
}

} // namespace fuselab
