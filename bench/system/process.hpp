// The one way to start a program. Waits have deadlines, what is read is capped, and nothing that the program
// starts outlives it or the lab, even when the lab is killed.
#pragma once

#include "bench/system/command.hpp"
#include "bench/system/keeper.hpp"

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace fuselab::bench {

using Deadline = std::chrono::steady_clock::time_point;

inline constexpr Deadline no_deadline = Deadline::max();

Deadline deadline_in(double seconds);

struct Exit {
    int code = 0;
    int signal = 0;         // the one that killed it, or 0
    bool timed_out = false; // the lab killed it at a deadline
    double seconds = 0;     // from its start to its end
    /// The resident memory of its largest process. Never less than the lab's own, of which it began as a
    /// copy.
    std::optional<std::int64_t> peak_bytes;

    [[nodiscard]] bool succeeded() const { return code == 0 && signal == 0 && !timed_out; }
    /// "exited with status 3", "was killed by signal 11 (segmentation fault)", "timed out".
    [[nodiscard]] std::string describe() const;
};

enum class ErrorStream { apart, with_output };

/// A running program to talk to. Every wait throws Interrupted after Ctrl-C.
class Process {
public:
    static constexpr std::size_t line_limit_bytes = 16U << 20U;
    static constexpr std::size_t log_limit_bytes = 1U << 20U;

    /// Throws when the program cannot be started.
    explicit Process(const Command& command, ErrorStream errors = ErrorStream::apart);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    /// Kills the program and its descendants, and returns when they are gone.
    ~Process();

    [[nodiscard]] pid_t pid() const { return keeper_.program; }

    /// Queues bytes for its standard input. They go out now or during later waits.
    void write(std::string_view bytes);
    /// Ends its input once the queue is empty.
    void close_input();

    /// The next line of output, without its "\n". A line longer than the limit comes in pieces.
    /// Empty at the end of the output or at the deadline.
    std::optional<std::string> read_line(Deadline deadline);
    /// Whatever output has come, as it is. Empty likewise.
    std::string read_some(Deadline deadline);
    [[nodiscard]] bool output_ended() const { return !output_; }

    /// Waits for its end, and kills it at the deadline. Output that was not read goes to the log.
    Exit wait(Deadline deadline);

    /// The latest of its standard error and of what was added, at least `log_limit_bytes` of it.
    [[nodiscard]] const std::string& log() const { return log_; }
    void add_to_log(std::string_view text);
    /// `listener` sees all that enters the log from now on.
    void watch_log(std::function<void(std::string_view)> listener) { log_listener_ = std::move(listener); }

private:
    /// Moves bytes on whichever pipes are ready. False once the deadline has passed.
    bool exchange(Deadline deadline);
    void send_input();
    void receive_end();

    Keeper keeper_;
    Descriptor input_;
    Descriptor output_;
    Descriptor errors_;
    std::string unsent_;
    std::size_t sent_ = 0; // bytes at its start that have gone out already
    std::string unread_;
    std::string log_;
    std::function<void(std::string_view)> log_listener_;
    bool closing_input_ = false;
    std::optional<Exit> exit_;
};

} // namespace fuselab::bench
