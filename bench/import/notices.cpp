#include "bench/import/notices.hpp"

#include "bench/core/limits.hpp"
#include "engine/base/strings.hpp"

#include <algorithm>
#include <initializer_list>
#include <optional>

namespace fuselab::bench::imported {
namespace {

bool mentions_any(std::string_view line, std::initializer_list<std::string_view> signs) {
    return std::ranges::any_of(signs, [&](std::string_view sign) { return contains(line, sign); });
}

std::optional<NoticeKind> notice_in(std::string_view line) {
    if (mentions_any(line, {"asserts enabled", "debug build, performance", "sanitizer enabled"})) {
        return NoticeKind::slow_build;
    }
    const bool stopped =
        mentions_any(line, {"error: failed to", "failed to decode", "llama_decode() failed"});
    return stopped || tells_of_crash(line) ? std::optional(NoticeKind::crash) : std::nullopt;
}

} // namespace

bool tells_of_crash(std::string_view line) {
    return trimmed(line) == "Killed" ||
           mentions_any(line,
                        {"GGML_ASSERT", "fatal error", "CUDA error", "ROCm error", "SYCL error", "DeviceLost",
                         "Segmentation fault", "segmentation fault", "Aborted", "Abort trap", "core dumped",
                         "terminate called", "double free", "Illegal instruction", "Bus error",
                         "Floating point exception", " Killed  ", "Memory access fault"});
}

std::vector<Notice> read_notices(std::span<const std::string_view> lines) {
    std::vector<Notice> notices;
    for (std::size_t index = 0; index < lines.size(); ++index) {
        if (const std::optional<NoticeKind> kind = notice_in(lines[index])) {
            require_at_most(notices.size() + 1, ImportLimits::rows, "the file", "error lines");
            notices.push_back({static_cast<int>(index) + 1, *kind, excerpt(trimmed(lines[index]))});
        }
    }
    return notices;
}

} // namespace fuselab::bench::imported
