// fuselab-sandbox MEMORY_BYTES THREADS DISK_BYTES [--read|--write|--hide PATH]... -- COMMAND...
// Runs the command in bubblewrap, and stops it when it goes past a cap. Sandbox::wrapper writes these words.
#include "bench/system/command.hpp"
#include "bench/system/files.hpp"
#include "bench/system/warden/usage.hpp"
#include "bench/system/warden/view.hpp"
#include "engine/base/numbers.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>

namespace fuselab::bench {
namespace {

using Words = std::vector<std::string>;

constexpr int stopped_status = 125;

struct Order {
    Sandbox sandbox;
    Sandbox::Paths writable;
    Words command;
};

void add_paths_in(const char* variable, Sandbox::Paths& paths) {
    if (const std::optional<std::string> lines = environment_value(variable)) {
        std::ranges::copy(split(*lines, "\n"), std::back_inserter(paths));
    }
}

Order read_order(const Words& words) {
    Order order;
    order.sandbox.caps = {as_number<std::int64_t>(words.at(0)).value(),
                          as_number<std::int64_t>(words.at(1)).value(),
                          as_number<std::int64_t>(words.at(2)).value()};
    std::size_t next = 3;
    for (; words.at(next) != "--"; next += 2) {
        Sandbox::Paths& paths = words[next] == "--write"  ? order.writable
                                : words[next] == "--read" ? order.sandbox.readable
                                                          : order.sandbox.secret;
        paths.emplace_back(words.at(next + 1));
    }
    order.command.assign(words.begin() + static_cast<std::ptrdiff_t>(next) + 1, words.end());
    add_paths_in(readable_variable, order.sandbox.readable);
    add_paths_in(writable_variable, order.writable);
    return order;
}

/// What the lab asks of the loader is meant for the command, and not for bubblewrap, which starts outside.
void move_loader_variables(Words& arguments) {
    if (const std::optional<std::string> reports = environment_value("LD_DEBUG_OUTPUT")) {
        unlink(fmt::format("{}.{}", *reports, getpid()).c_str());
    }
    for (const char* name : {"LD_DEBUG", "LD_DEBUG_OUTPUT", "LD_PRELOAD", "LD_LIBRARY_PATH"}) {
        if (const std::optional<std::string> value = environment_value(name)) {
            arguments.insert(arguments.end(), {"--setenv", name, *value});
            unsetenv(name);
        }
    }
}

/// No higher than this process may go.
rlim_t attainable(int resource, std::int64_t wanted) {
    rlimit limit{};
    getrlimit(resource, &limit);
    return std::min(limit.rlim_max, static_cast<rlim_t>(wanted));
}

/// The kernel's own limits lie past the caps. They bound a burst between two looks, and leave it to the look
/// to say what happened. They are set inside, where the count of processes starts from nothing.
Words whole_command(const Order& order, const std::filesystem::path& root) {
    const SandboxCaps& caps = order.sandbox.caps;
    Words words = bubblewrap_arguments(order.sandbox, order.writable, root);
    move_loader_variables(words);
    words.insert(words.end(),
                 {"--", "prlimit", "--core=0",
                  fmt::format("--nproc={}", attainable(RLIMIT_NPROC, 2 * caps.threads)),
                  fmt::format("--fsize={}", attainable(RLIMIT_FSIZE, caps.disk_bytes + 1)), "--"});
    words.insert(words.end(), order.command.begin(), order.command.end());
    return words;
}

pid_t start(Words words) {
    const pid_t child = fork();
    if (child < 0) {
        throw errno_error("cannot start bwrap");
    }
    if (child == 0) {
        std::ofstream("/proc/self/oom_score_adj") << 1000; // when the machine runs out, it goes first
        std::vector<char*> pointers(words.size() + 1, nullptr);
        std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
        execvp(pointers[0], pointers.data());
        fmt::print(stderr, "{}\n", errno_error("cannot start bwrap").what());
        _exit(stopped_status);
    }
    return child;
}

class Warden {
public:
    Warden(const SandboxCaps& caps, Sandbox::Paths folders) : caps_(caps), folders_(std::move(folders)) {}

    /// Returns when all in the sandbox have ended. Throws when they went past a cap.
    int exit_status_of(pid_t bubblewrap) {
        sigset_t child_signal;
        sigemptyset(&child_signal);
        sigaddset(&child_signal, SIGCHLD);
        sigprocmask(SIG_BLOCK, &child_signal, nullptr);
        constexpr timespec between_looks{.tv_nsec = 100'000'000};
        int status = 0;
        std::optional<std::string> excess;
        while (waitpid(bubblewrap, &status, excess ? 0 : WNOHANG) == 0) {
            if (sigtimedwait(&child_signal, nullptr, &between_looks) < 0) {
                excess = look();
            }
            if (excess) {
                kill(bubblewrap, SIGKILL);
            }
        }
        while (wait(nullptr) > 0) { // the sandbox's first process, which takes the others with it
        }
        if (const std::optional<std::string> cause = excess ? excess : look_at_disk({})) {
            throw Error(ErrorKind::system, *cause);
        }
        return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }

private:
    using Clock = std::chrono::steady_clock;

    std::optional<std::string> look() {
        const ProcessUsage usage = usage_of_descendants();
        if (usage.memory_bytes > caps_.memory_bytes) {
            return fmt::format("out of memory: it took over {:.3g} GB; --sandbox-memory allows more",
                               static_cast<double>(caps_.memory_bytes) / 1e9);
        }
        if (usage.threads > caps_.threads) {
            return fmt::format("it had over {} processes and threads; --sandbox-threads allows more",
                               caps_.threads);
        }
        return Clock::now() >= next_disk_look_ ? look_at_disk(usage.processes) : std::nullopt;
    }

    /// A build tree takes long to count, so counting is kept to a small share of one processor.
    std::optional<std::string> look_at_disk(const std::vector<pid_t>& processes) {
        const Clock::time_point begun = Clock::now();
        const std::optional<std::int64_t> bytes = disk_bytes_of(folders_, processes);
        next_disk_look_ =
            Clock::now() + std::min<Clock::duration>(200 * (Clock::now() - begun), longest_rest);
        if (!bytes) {
            return "its files are too many, too deeply nested or too well locked to be counted";
        }
        if (*bytes > caps_.disk_bytes) {
            return fmt::format("it wrote over {:.3g} GB; --sandbox-disk allows more",
                               static_cast<double>(caps_.disk_bytes) / 1e9);
        }
        return std::nullopt;
    }

    static constexpr std::chrono::seconds longest_rest{2};

    SandboxCaps caps_;
    Sandbox::Paths folders_;
    Clock::time_point next_disk_look_;
};

int confine(const Words& words) {
    const Order order = read_order(words);
    const ScratchFolder scratch;
    // One level down, the program can neither lock the scratch folder nor take its permissions away.
    const std::filesystem::path root = scratch.path() / "root";
    make_folders(root);
    Sandbox::Paths folders = order.writable;
    folders.push_back(root);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return Warden(order.sandbox.caps, folders).exit_status_of(start(whole_command(order, root)));
}

} // namespace
} // namespace fuselab::bench

int main(int argc, char** argv) {
    try {
        return fuselab::bench::confine({argv + 1, argv + argc});
    } catch (const std::exception& error) {
        fmt::print(stderr, "\nsandbox: error: {}\n", error.what()); // after a line that was cut off
        return fuselab::bench::stopped_status;
    }
}
