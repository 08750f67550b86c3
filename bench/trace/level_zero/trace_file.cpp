#include "bench/trace/level_zero/trace_file.hpp"

#include "bench/trace/level_zero/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace fuselab::bench::level_zero {

void TraceFile::write_launches(std::span<const Command> commands, CallId first,
                               const std::vector<std::string>& names) {
    constexpr std::size_t buffer_bytes = 1U << 16U;
    open_for_this_process();
    for (; names_written_ < names.size(); ++names_written_) {
        pending_ += "kernel " + std::to_string(names_written_) + " " + names[names_written_] + "\n";
    }
    const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
    bool has_words = false; // those must outlast a crash of the program
    for (const Command& command : commands) {
        const std::string call_and_time = " " + std::to_string(first++) + " " + std::to_string(now.count());
        if (command.kernel) {
            pending_ += "launch " + std::to_string(*command.kernel) + call_and_time + "\n";
        }
        if (command.words) {
            pending_ +=
                "given" + call_and_time + (command.kernel ? " kernel" : " memcpy") + *command.words + "\n";
            has_words = true;
        }
    }
    if (ended_ || has_words || pending_.size() >= buffer_bytes) {
        flush();
    }
}

void TraceFile::write_time(CallId call, std::int64_t nanoseconds) {
    open_for_this_process();
    pending_ += "took " + std::to_string(call) + " " + std::to_string(nanoseconds) + "\n";
    if (ended_) {
        flush();
    }
}

void TraceFile::write_error(const std::string& text) {
    open_for_this_process();
    pending_ += "error " + text + "\n";
    flush();
}

void TraceFile::write_end() {
    if (owner_ == getpid()) {
        pending_ += "end\n";
        flush();
        ended_ = true;
    }
}

void TraceFile::open_for_this_process() {
    if (owner_ == getpid()) {
        return;
    }
    if (descriptor_ >= 0) {
        close(descriptor_);
    }
    *this = TraceFile(folder_); // what is pending is the parent's to write
    owner_ = getpid();
    std::string path = folder_ + "/" + trace_prefix + "XXXXXX";
    descriptor_ = mkostemp(path.data(), O_CLOEXEC);
    if (descriptor_ < 0) {
        std::perror(("fuselab: cannot write a trace in " + folder_).c_str());
    }
}

/// Nothing follows a failed write, not the end either, so that a full disk cannot pass for fewer launches.
void TraceFile::flush() {
    for (std::size_t done = 0; done < pending_.size() && !failed_;) {
        const ssize_t written = write(descriptor_, pending_.data() + done, pending_.size() - done);
        done += written > 0 ? static_cast<std::size_t>(written) : 0;
        failed_ = written < 0 && errno != EINTR;
    }
    pending_.clear();
}

} // namespace fuselab::bench::level_zero
