#include "bench/run/progress.hpp"

#include "bench/report/wording.hpp"
#include "bench/system/command.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

namespace fuselab::bench {
namespace {

constexpr const char* erase_line = "\r\x1b[K";

std::size_t terminal_width() {
    winsize size{};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col >= 20 ? size.ws_col : 80;
}

std::string state_of(const Run& run, const Cell& cell) {
    if (!cell.timed()) {
        return cell_verdict(run, cell).content;
    }
    const Estimate& estimate = cell.judgement->estimate();
    return estimate.interval ? estimate_text(estimate) : change_text(estimate.change_percent);
}

} // namespace

Progress::Progress(std::FILE* stream, Clock::duration longest_silence)
    : stream_(stream),
      is_terminal_(isatty(fileno(stream)) == 1 && environment_value("TERM") != "dumb"),
      longest_silence_(longest_silence),
      reminder_([this](const std::stop_token& stop) { break_silences(stop); }) {}

Progress::~Progress() {
    reminder_ = {};
    if (has_passing_line_) {
        std::fputs(erase_line, stream_);
    }
}

void Progress::passing(const std::string& line) {
    const std::scoped_lock lock(mutex_);
    activity_ = line;
    if (is_terminal_) {
        show(line, false);
    }
}

void Progress::lasting(const std::string& line) {
    const std::scoped_lock lock(mutex_);
    activity_ = line;
    show(line, true);
}

void Progress::round(const Run& run, std::span<const std::size_t> cells) {
    if (labels_.empty()) {
        for (const CellWords words(run); const Cell& cell : run.cells) {
            labels_.push_back(words.label(cell));
        }
    }
    std::size_t number = 1;
    std::vector<std::string> states;
    for (const std::size_t index : cells) {
        const Cell& cell = run.cells[index];
        number = std::max(number, cell.blocks.size());
        states.push_back(labels_.at(index) + " " + state_of(run, cell));
    }
    const std::string figures = fmt::to_string(fmt::join(states, "; "));
    const std::scoped_lock lock(mutex_);
    activity_ = fmt::format("after round {}: {}", number, figures);
    show(fmt::format("round {}, {}: {}", number, elapsed_text(run.seconds), figures), !is_terminal_);
}

void Progress::show(const std::string& line, bool lasts) {
    const std::string text =
        lasts ? printable(line) + '\n' : shortened(printable(line), terminal_width() - 1);
    std::fputs(((has_passing_line_ ? erase_line : "") + text).c_str(), stream_);
    std::fflush(stream_);
    has_passing_line_ = !lasts;
    last_shown_ = Clock::now();
}

void Progress::break_silences(const std::stop_token& stop) {
    sigset_t every_signal; // is for the thread that waits on the arms
    sigfillset(&every_signal);
    pthread_sigmask(SIG_BLOCK, &every_signal, nullptr);

    std::unique_lock lock(mutex_);
    while (!wake_.wait_for(lock, stop, longest_silence_ / 4, [&] { return stop.stop_requested(); })) {
        if (const Clock::time_point now = Clock::now();
            !activity_.empty() && now - last_shown_ >= longest_silence_) {
            const std::chrono::duration<double> elapsed = now - begun_;
            show(fmt::format("{} in: {}", elapsed_text(elapsed.count()), activity_), !is_terminal_);
        }
    }
}

void warn(const std::string& message) {
    std::fprintf(stderr, "warning: %s\n", printable(message).c_str());
}

} // namespace fuselab::bench
