#include "bench/run/fleet/lifeline.hpp"

#include "bench/run/fleet/frames.hpp"
#include "bench/system/files.hpp"

#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

namespace fuselab::bench {
namespace {

/// Empty at its end.
std::string read_input() {
    std::string bytes(1U << 16U, '\0');
    bytes.resize(std::max<ssize_t>(0, TEMP_FAILURE_RETRY(read(STDIN_FILENO, bytes.data(), bytes.size()))));
    return bytes;
}

void interrupt_after(std::function<void()> wait) {
    std::thread([wait = std::move(wait)] {
        wait();
        kill(getpid(), SIGTERM);
    }).detach();
}

std::string body_of_order(const std::function<std::string()>& read) {
    FrameReader reader;
    for (std::string bytes; !(bytes = read()).empty();) {
        reader.feed(bytes);
        if (std::optional<Frame> frame = reader.next(); frame && frame->kind == FrameKind::order) {
            return std::move(frame->body);
        }
    }
    throw Error(ErrorKind::bad_input, "no order came", "jobs are started by fuselab run --on");
}

} // namespace

std::filesystem::path order_file(const std::filesystem::path& folder) {
    return folder / "order";
}

void Pulse::beat() {
    if (Deadline::clock::now() >= next_) {
        write_file(folder_ / "pulse", std::to_string(++count_));
        next_ = deadline_in(2);
    }
}

bool PulseWatch::is_alive() {
    std::string count;
    std::ifstream(folder_ / "pulse") >> count;
    still_looks_ = count == std::exchange(last_, count) ? still_looks_ + 1 : 0;
    return still_looks_ < patience_looks;
}

std::string take_order(const std::filesystem::path& folder) {
    if (folder.empty()) {
        std::string order = body_of_order(read_input);
        interrupt_after([] {
            while (!read_input().empty()) {
            }
        });
        return order;
    }
    std::string bytes = read_file(order_file(folder));
    interrupt_after([watch = PulseWatch(absolute(folder))]() mutable {
        while (watch.is_alive()) {
            std::this_thread::sleep_for(std::chrono::seconds(1));
        }
    });
    return body_of_order([&] { return std::exchange(bytes, {}); });
}

} // namespace fuselab::bench
