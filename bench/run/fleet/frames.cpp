#include "bench/run/fleet/frames.hpp"

#include "bench/config/values.hpp"

#include <fmt/core.h>

#include <utility>

namespace fuselab::bench {
namespace {

constexpr std::string_view mark = "fuselab-frame ";
constexpr int most_body_bytes = 1 << 30;
constexpr std::size_t most_noise_bytes = 1U << 16U;

} // namespace

std::string encode(const Frame& frame) {
    return fmt::format("\n{}{} {}\n", mark, name_of(frame.kind), frame.body.size()) + frame.body;
}

std::optional<Frame> FrameReader::next() {
    for (std::size_t end = 0; (end = unread_.find('\n', taken_)) != std::string::npos;) {
        const std::string_view line = std::string_view(unread_).substr(taken_, end - taken_);
        if (!line.starts_with(mark)) {
            set_aside(line.empty() ? 0 : line.size() + 1);
            taken_ = end + 1;
            continue;
        }
        const std::vector<std::string> words = split_list(line.substr(0, most_noise_bytes), ' ');
        const auto size = static_cast<std::size_t>(parse_integer(words.back(), 0, most_body_bytes));
        if (unread_.size() < end + 1 + size) {
            return wait_for_more();
        }
        taken_ = end + 1 + size;
        return Frame{named<FrameKind>(words.at(1), "message"), unread_.substr(end + 1, size)};
    }
    if (unread_.size() - taken_ > most_noise_bytes) { // no frame's line is that long
        set_aside(unread_.size() - taken_);
        taken_ = unread_.size();
    }
    return wait_for_more();
}

void FrameReader::set_aside(std::size_t bytes) {
    noise_.append(unread_, taken_, bytes);
    if (noise_.size() > 2 * most_noise_bytes) {
        noise_.erase(0, noise_.size() - most_noise_bytes);
    }
}

std::nullopt_t FrameReader::wait_for_more() {
    unread_.erase(0, std::exchange(taken_, 0));
    return std::nullopt;
}

} // namespace fuselab::bench
