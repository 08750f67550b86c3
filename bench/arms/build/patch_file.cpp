#include "bench/arms/build/patch_file.hpp"

#include "bench/core/encoding.hpp"
#include "bench/system/gzip.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

namespace fuselab::bench::builder {
namespace {

constexpr std::size_t largest_patch_bytes = 256U << 20U;

/// Empty unless the text is base64 and nothing else, wrapped or on one line. No diff is: each has a '-'.
std::optional<std::string> from_base64(std::string text) {
    std::erase_if(text, [](char letter) { return contains(" \t\r\n", {&letter, 1}); });
    text.erase(text.find_last_not_of('=') + 1);
    const auto is_base64 = [](char letter) {
        return is_letter(letter) || is_digit(letter) || letter == '+' || letter == '/';
    };
    if (text.empty() || !std::ranges::all_of(text, is_base64)) {
        return std::nullopt;
    }
    const std::size_t length = text.size() * 3 / 4;
    text.resize((text.size() + 3) / 4 * 4, 'A');
    std::string bytes(text.size(), '\0');
    EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                    reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
    bytes.resize(length);
    return bytes;
}

} // namespace

std::string unpack_patch(std::string bytes) {
    bytes = without_byte_order_mark(bytes); // PowerShell redirects git's output as UTF-16
    bytes = from_base64(bytes).value_or(bytes);
    if (is_gzip(bytes)) {
        bytes = without_byte_order_mark(from_gzip(bytes, largest_patch_bytes));
    }
    if (bytes.starts_with("H4sI")) {
        throw Error(ErrorKind::bad_input, "its base64 has characters that do not belong there");
    }
    if (!contains(bytes, "diff --git ") && !contains(bytes, "\n+++ ")) {
        throw Error(ErrorKind::bad_input, "it holds no unified diff",
                    "make one with `git diff` or `git format-patch`");
    }
    return bytes;
}

} // namespace fuselab::bench::builder
