// Writes one process's trace. The file appears with the first record, so the shells and other helpers that
// inherit the library leave none, and a forked child starts a file of its own.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace fuselab::bench::level_zero {

/// For one thread at a time.
class TraceFile {
public:
    explicit TraceFile(std::string folder) : folder_(std::move(folder)) {}

    /// Kernels that are launched now, as indices into `names`, a list that only grows.
    void write_launches(std::span<const std::size_t> kernels, const std::vector<std::string>& names);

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
