#include "bench/system/process.hpp"

#include "bench/system/interrupt.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

namespace fuselab::bench {
namespace {

using Clock = std::chrono::steady_clock;

/// All that a ready pipe holds. Closes it at its end.
std::string read_chunk(Descriptor& source) {
    int waiting_bytes = 0;
    ioctl(source.get(), FIONREAD, &waiting_bytes);
    std::string chunk(std::max(waiting_bytes, 1), '\0');
    const ssize_t length = TEMP_FAILURE_RETRY(read(source.get(), chunk.data(), chunk.size()));
    if (length <= 0) {
        source.close();
    }
    chunk.resize(std::max<ssize_t>(length, 0));
    return chunk;
}

/// A dead reader gives EPIPE, not a signal that would end the lab.
ssize_t write_without_signal(int descriptor, std::string_view bytes) {
    sigset_t broken_pipe;
    sigset_t before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    const int error = errno;
    const timespec no_wait{};
    sigtimedwait(&broken_pipe, nullptr, &no_wait);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    errno = error;
    return written;
}

} // namespace

Deadline deadline_in(double seconds) {
    constexpr double ten_years = 3.2e8;
    const std::chrono::duration<double> span(std::min(seconds, ten_years));
    return Clock::now() + std::chrono::duration_cast<Clock::duration>(span);
}

std::string Exit::describe() const {
    if (timed_out) {
        return "timed out";
    }
    if (signal == 0) {
        return fmt::format("exited with status {}", code);
    }
    std::string meaning = strsignal(signal);
    meaning[0] = static_cast<char>(std::tolower(static_cast<unsigned char>(meaning[0])));
    return fmt::format("was killed by signal {} ({})", signal, meaning);
}

Process::Process(const Command& command, ErrorStream errors) {
    Pipe input = make_pipe();
    Pipe output = make_pipe();
    Pipe log = make_pipe();
    // A program that logs much while it loads must not block because the lab is waiting for the other arm.
    fcntl(log.reader.get(), F_SETPIPE_SZ, static_cast<int>(log_limit_bytes));
    fcntl(input.writer.get(), F_SETFL, O_NONBLOCK);
    const Descriptor& error_end = errors == ErrorStream::apart ? log.writer : output.writer;
    keeper_ = start_kept(command, {input.reader.get(), output.writer.get(), error_end.get()});
    input_ = std::move(input.writer);
    output_ = std::move(output.reader);
    errors_ = std::move(log.reader);
}

Process::~Process() {
    keeper_.lifeline.close();
    TEMP_FAILURE_RETRY(waitpid(keeper_.pid, nullptr, 0));
}

void Process::write(std::string_view bytes) {
    unsent_ += bytes;
    send_input();
}

void Process::close_input() {
    closing_input_ = true;
    send_input();
}

std::optional<std::string> Process::read_line(Deadline deadline) {
    std::size_t end = unread_.find('\n');
    while (end == std::string::npos && output_ && unread_.size() < line_limit_bytes) {
        const std::size_t searched = unread_.size();
        if (!exchange(deadline)) {
            return std::nullopt;
        }
        end = unread_.find('\n', searched);
    }
    if (unread_.empty()) {
        return std::nullopt;
    }
    std::string line = unread_.substr(0, end);
    unread_.erase(0, line.size() + 1);
    return line;
}

std::string Process::read_some(Deadline deadline) {
    while (unread_.empty() && output_ && exchange(deadline)) {
    }
    return std::exchange(unread_, {});
}

Exit Process::wait(Deadline deadline) {
    bool timed_out = false;
    while (!exit_) {
        add_to_log(std::exchange(unread_, {}));
        if (!exchange(timed_out ? no_deadline : deadline)) {
            timed_out = true;
            keeper_.lifeline.close();
        }
    }
    // Only a process outside the keeper's reach can still hold the pipes, and it is not waited for.
    const Deadline last_words = deadline_in(1);
    do {
        add_to_log(std::exchange(unread_, {}));
    } while ((output_ || errors_) && exchange(last_words));
    exit_->timed_out |= timed_out && exit_->signal == SIGKILL;
    return *exit_;
}

void Process::add_to_log(std::string_view text) {
    if (log_listener_) {
        log_listener_(text);
    }
    log_ += text;
    if (log_.size() > 2 * log_limit_bytes) {
        log_.erase(0, log_.size() - log_limit_bytes);
    }
}

bool Process::exchange(Deadline deadline) {
    throw_if_interrupted();
    const Deadline now = Clock::now();
    if (now >= deadline) {
        return false;
    }
    // A signal may be delivered to another thread, so no wait is long.
    const auto wait = std::min<Clock::duration>(deadline - now, std::chrono::milliseconds(250));
    std::array<pollfd, 4> watched{{{unsent_.empty() ? -1 : input_.get(), POLLOUT, 0},
                                   {output_.get(), POLLIN, 0},
                                   {errors_.get(), POLLIN, 0},
                                   {keeper_.reports.get(), POLLIN, 0}}};
    poll(watched.data(), watched.size(),
         static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(wait).count()));
    if (watched[0].revents != 0) {
        send_input();
    }
    if (watched[1].revents != 0) {
        unread_ += read_chunk(output_);
    }
    if (watched[2].revents != 0) {
        add_to_log(read_chunk(errors_));
    }
    if (watched[3].revents != 0) {
        receive_end();
    }
    return true;
}

void Process::send_input() {
    if (input_ && !unsent_.empty()) {
        const ssize_t written = write_without_signal(input_.get(), std::string_view(unsent_).substr(sent_));
        if (written >= 0) {
            sent_ += written;
            if (sent_ * 2 >= unsent_.size()) { // erasing after each write would take quadratic time
                unsent_.erase(0, std::exchange(sent_, 0));
            }
        } else if (errno != EAGAIN && errno != EINTR) {
            input_.close();
        }
    }
    if (!input_ || (closing_input_ && unsent_.empty())) {
        input_.close();
        unsent_.clear();
        sent_ = 0;
    }
}

void Process::receive_end() {
    EndReport report{.wait_status = SIGKILL}; // stands when the keeper itself was killed
    TEMP_FAILURE_RETRY(read(keeper_.reports.get(), &report, sizeof report));
    keeper_.reports.close();
    const int status = report.wait_status;
    exit_ = Exit{.code = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                 .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                 .seconds = report.seconds};
    if (report.peak_kibibytes > 0) {
        exit_->peak_bytes = std::int64_t{1024} * report.peak_kibibytes;
    }
}

} // namespace fuselab::bench
