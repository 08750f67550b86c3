// Turns a file's bytes, however an editor, a shell or a terminal saved them, into lines of plain UTF-8.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace fuselab {

/// The UTF-8 form of UTF-16 bytes, with or without a byte order mark. Empty when they are not UTF-16.
std::optional<std::string> from_utf16(std::string_view bytes);

/// Valid UTF-8 with '\n' line ends and plain spaces, and without byte order marks, NULs or colour codes.
/// Bytes that are not UTF-8 are taken as Latin-1.
std::string plain_text(std::string_view bytes);

} // namespace fuselab
