// Writes one process's trace. The file appears with the first record, so the shells and other helpers that
// inherit the library leave none, and a forked child starts a file of its own.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fuselab::bench::level_zero {

/// Numbers the work that a process launches, from 1.
using CallId = std::uint64_t;

/// A kernel, or else a copy within device memory.
struct Command {
    std::optional<std::size_t> kernel; // an index into the names
    std::optional<std::string> words;  // its possible addresses, each after a space, where those are traced
};

/// For one thread at a time.
class TraceFile {
public:
    explicit TraceFile(std::string folder) : folder_(std::move(folder)) {}

    /// Commands that are launched now, numbered from `first` on. `names` is a list that only grows.
    void write_launches(std::span<const Command> commands, CallId first,
                        const std::vector<std::string>& names);

    void write_time(CallId call, std::int64_t nanoseconds);

    void write_error(const std::string& text);

    /// Launches that come even later, from other exit handlers, are still written.
    void write_end();

private:
    void open_for_this_process();
    void flush();

    std::string folder_;
    pid_t owner_ = 0;
    int descriptor_ = -1;
    std::string pending_;
    std::size_t names_written_ = 0;
    bool ended_ = false;
    bool failed_ = false;
};

} // namespace fuselab::bench::level_zero
