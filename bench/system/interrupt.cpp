#include "bench/system/interrupt.hpp"

#include "bench/system/process.hpp"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <thread>

namespace fuselab::bench {
namespace {

std::atomic<bool> interrupted{false};
std::atomic<Deadline> end_of_time{no_deadline};
thread_local int guards = 0;

} // namespace

void catch_interrupts() {
    std::signal(SIGXFSZ, [](int) {}); // a limit on file sizes then fails a write, as a full disk does
    struct sigaction action{};
    action.sa_handler = [](int) { interrupted = true; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        struct sigaction before{};
        sigaction(signal, nullptr, &before);
        if (signal != SIGHUP || before.sa_handler != SIG_IGN) { // nohup keeps its meaning
            sigaction(signal, &action, nullptr);
        }
    }
}

void interrupt_in(std::optional<double> seconds) {
    end_of_time = seconds ? deadline_in(*seconds) : no_deadline;
}

bool was_signalled() {
    return interrupted;
}

void throw_if_interrupted() {
    if (guards == 0 && (interrupted || Deadline::clock::now() >= end_of_time.load())) {
        throw Interrupted{};
    }
}

void pause_for(double seconds) {
    const Deadline end = deadline_in(seconds);
    do {
        std::this_thread::sleep_until(std::min(end, deadline_in(0.05)));
        throw_if_interrupted();
    } while (Deadline::clock::now() < end);
}

Uninterrupted::Uninterrupted() {
    ++guards;
}

Uninterrupted::~Uninterrupted() {
    --guards;
}

} // namespace fuselab::bench
