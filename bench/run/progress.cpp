#include "bench/run/progress.hpp"

#include "bench/report/wording.hpp"
#include "bench/system/command.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace fuselab::bench {
namespace {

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

Progress::Progress() : is_terminal_(isatty(STDERR_FILENO) == 1 && environment_value("TERM") != "dumb") {}

void Progress::passing(const std::string& line) {
    if (is_terminal_) {
        erase();
        std::fputs(shortened(printable(line), terminal_width() - 1).c_str(), stderr);
        has_passing_line_ = true;
    }
}

void Progress::lasting(const std::string& line) {
    erase();
    std::fputs((printable(line) + '\n').c_str(), stderr);
}

void Progress::round(const Run& run, std::span<const std::size_t> cells) {
    std::size_t number = 1;
    std::vector<std::string> states;
    for (const std::size_t index : cells) {
        const Cell& cell = run.cells[index];
        number = std::max(number, cell.blocks.size());
        states.push_back(cell_label(run, cell) + " " + state_of(run, cell));
    }
    const std::string line =
        fmt::format("round {}, {}: {}", number, elapsed_text(run.seconds), fmt::join(states, "; "));
    if (is_terminal_) {
        passing(line);
    } else {
        lasting(line);
    }
}

void Progress::erase() {
    if (std::exchange(has_passing_line_, false)) {
        std::fputs("\r\x1b[K", stderr);
    }
}

void warn(const std::string& message) {
    std::fprintf(stderr, "warning: %s\n", printable(message).c_str());
}

} // namespace fuselab::bench
