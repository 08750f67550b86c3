// From a file's bytes to text. A file is UTF-8, unless a byte order mark says otherwise.
#pragma once

#include <string>
#include <string_view>

namespace fuselab::bench {

/// Bytes with a byte order mark as UTF-8 without one. Any others as they are, since a patch may hold
/// anything.
std::string without_byte_order_mark(std::string_view bytes);

/// What someone wrote, character for character. Throws Error, naming the line, for what is not text.
std::string written_text(std::string_view bytes, const std::string& file);

/// What a program printed, as a terminal shows it: '\n' line ends, plain spaces and minus signs, and no
/// colour codes or control characters. A stray byte becomes U+FFFD, so this never fails.
std::string plain_text(std::string_view bytes);

} // namespace fuselab::bench
