// Progress on standard error. A terminal gets one line that is rewritten; a log gets a line for each round.
// In both, a phase that is silent for long says that it is still going on.
#pragma once

#include "bench/core/run.hpp"

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace fuselab::bench {

class Progress {
public:
    using Clock = std::chrono::steady_clock;

    explicit Progress(std::FILE* stream = stderr, Clock::duration longest_silence = std::chrono::seconds(15));
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress();

    /// Stands until the next line on a terminal, and reaches a log only after a silence.
    void passing(const std::string& line);
    void lasting(const std::string& line);
    /// The intervals of these cells as they narrow.
    void round(const Run& run, std::span<const std::size_t> cells);

private:
    void show(const std::string& line, bool lasts);
    void break_silences(const std::stop_token& stop);

    std::vector<std::string> labels_; // of the cells of the one run whose rounds it shows
    std::FILE* stream_;
    bool is_terminal_;
    Clock::duration longest_silence_;
    Clock::time_point begun_ = Clock::now();

    std::mutex mutex_; // for the rest, and the stream
    bool has_passing_line_ = false;
    std::string activity_;
    Clock::time_point last_shown_ = begun_;
    std::condition_variable_any wake_;
    std::jthread reminder_;
};

/// A line on standard error.
void warn(const std::string& message);

} // namespace fuselab::bench
