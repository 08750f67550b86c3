#include "bench/run/fleet/frames.hpp"

#include "tests/fuzz/targets.hpp"

#include <vector>

namespace fuselab::fuzz {
namespace {

std::vector<bench::Frame> frames_in(std::string_view bytes, std::size_t piece_bytes) {
    bench::FrameReader reader;
    std::vector<bench::Frame> frames;
    for (std::size_t at = 0; at < bytes.size(); at += piece_bytes) {
        reader.feed(bytes.substr(at, piece_bytes));
        while (std::optional<bench::Frame> frame = reader.next()) {
            frames.push_back(std::move(*frame));
        }
    }
    return frames;
}

} // namespace

void read_frames(std::string_view bytes) {
    const std::vector<bench::Frame> frames = frames_in(bytes, bytes.size());
    insist(frames_in(bytes, 3) == frames, "a stream may be cut anywhere");
    std::string again;
    for (const bench::Frame& frame : frames) {
        again += encode(frame);
    }
    insist(frames_in(again, again.size()) == frames, "frames are read as they were written");
}

} // namespace fuselab::fuzz
