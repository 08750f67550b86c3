// What passes between a run and its jobs: a line that gives a kind and a size, then that many bytes. Whatever
// else is in the stream, such as the greeting of a login shell, is set aside.
#pragma once

#include "bench/core/names.hpp"

#include <array>
#include <optional>
#include <string>

namespace fuselab::bench {

enum class FrameKind {
    order,  // to the job: a packed run of its cells
    hello,  // from it: its host's name
    report, // that run again, with only the blocks that are new
    done,   // the last report
    error,  // why it stops
};

constexpr std::array<std::string_view, 5> names_of(FrameKind) {
    return {"order", "hello", "report", "done", "error"};
}

struct Frame {
    FrameKind kind = FrameKind::order;
    std::string body;

    bool operator==(const Frame&) const = default;
};

std::string encode(const Frame& frame);

class FrameReader {
public:
    void feed(std::string_view bytes) { unread_ += bytes; }
    /// Empty until one is whole. Throws for a frame that no fuselab of this version writes.
    std::optional<Frame> next();
    /// The end of what came between the frames.
    [[nodiscard]] const std::string& noise() const { return noise_; }

private:
    void set_aside(std::size_t bytes);
    std::nullopt_t wait_for_more();

    std::string unread_;
    std::size_t taken_ = 0; // bytes at its start that have been read
    std::string noise_;
};

} // namespace fuselab::bench
