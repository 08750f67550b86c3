// What a log says of the program that wrote it, which bears on every figure in it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench::imported {

enum class NoticeKind {
    crash,      // or an error that stopped the program
    slow_build, // a debug build, or one with assertions or a sanitizer
};

struct Notice {
    int line = 0;
    NoticeKind kind = NoticeKind::crash;
    std::string text; // the start of the line
};

/// An assertion, a GPU's error or a signal.
bool tells_of_crash(std::string_view line);

/// In file order.
std::vector<Notice> read_notices(std::span<const std::string_view> lines);

} // namespace fuselab::bench::imported
