#include "bench/system/keeper.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>

// The lab has threads, so between fork and exec nothing here allocates or takes a lock.
namespace fuselab::bench {
namespace {

constexpr int lifeline_number = 3;
constexpr int reports_number = 4;
constexpr int kept_descriptors = 5;

struct StartReport {
    pid_t program = -1;
    int error = 0;
};

struct Image {
    const char* file;
    char* const* arguments;
    char* const* environment;
    const char* folder;
};

template <class Message>
void send(int descriptor, const Message& message) {
    [[maybe_unused]] const ssize_t written =
        write(descriptor, &message, sizeof message); // the lab may be gone
}

/// Renumbers `keep` as 0, 1, 2... and closes the rest, which hold other programs' lifelines and pipes open.
void keep_only(std::array<int, kept_descriptors> keep) {
    for (int& descriptor : keep) {
        descriptor = fcntl(descriptor, F_DUPFD, kept_descriptors);
    }
    for (int number = 0; number < kept_descriptors; ++number) {
        dup3(keep[number], number, number < lifeline_number ? 0 : O_CLOEXEC);
    }
    if (syscall(SYS_close_range, kept_descriptors, ~0U, 0) != 0) { // before Linux 5.9
        constexpr int most_descriptors = 4096;
        for (int number = kept_descriptors; number < most_descriptors; ++number) {
            close(number);
        }
    }
}

[[noreturn]] void become_program(const Image& image, int failure_pipe) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
        signal(number, SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    if (image.folder[0] == 0 || chdir(image.folder) == 0) {
        execve(image.file, image.arguments, image.environment);
    }
    send(failure_pipe, errno);
    _exit(127);
}

StartReport start_program(const Image& image) {
    std::array<int, 2> failure_pipe{};
    if (pipe2(failure_pipe.data(), O_CLOEXEC) != 0) {
        return {-1, errno};
    }
    StartReport report{fork()};
    if (report.program < 0) {
        return {-1, errno};
    }
    if (report.program == 0) {
        become_program(image, failure_pipe[1]);
    }
    close(failure_pipe[1]);
    [[maybe_unused]] const ssize_t received = read(failure_pipe[0], &report.error, sizeof report.error);
    close(failure_pipe[0]);
    return report;
}

/// Leaves the program unreaped, so that its id cannot pass to another process before its group is killed.
void wait_for_end_or_release(pid_t program) {
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    const int signals = signalfd(-1, &child_signal, SFD_NONBLOCK);
    std::array<pollfd, 2> watched{{{lifeline_number, POLLIN, 0}, {signals, POLLIN, 0}}};
    while (watched[0].revents == 0) {
        siginfo_t ended{};
        while (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid != 0) {
            if (ended.si_pid == program) {
                return;
            }
            waitpid(std::exchange(ended.si_pid, 0), nullptr, 0); // an orphan
        }
        poll(watched.data(), watched.size(), -1);
        signalfd_siginfo ignored{};
        [[maybe_unused]] const ssize_t received = read(signals, &ignored, sizeof ignored);
    }
}

/// False when none could be killed: there is none, or the kernel does not list them.
bool kill_children() {
    std::array<char, 4096> list{};
    const int file = open("/proc/thread-self/children", O_RDONLY);
    const ssize_t length = read(file, list.data(), list.size());
    close(file);
    bool killed = false;
    pid_t child = 0;
    for (ssize_t i = 0; i < length; ++i) {
        if (list[i] != ' ') {
            child = child * 10 + (list[i] - '0');
        } else if (child > 0) {
            killed |= kill(std::exchange(child, 0), SIGKILL) == 0;
        }
    }
    return killed;
}

[[noreturn]] void keep(const Image& image) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    signal(SIGCHLD, SIG_DFL);
    setsid();                         // out of reach of a signal to the lab's group
    prctl(PR_SET_NAME, "lab-keeper"); // and of one to its name
    prctl(PR_SET_CHILD_SUBREAPER, 1); // orphans become the keeper's children

    const auto start = std::chrono::steady_clock::now();
    const StartReport started = start_program(image);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        close(stream);
    }
    send(reports_number, started);
    if (started.program < 0) {
        _exit(0);
    }

    wait_for_end_or_release(started.program);
    EndReport report;
    report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    kill(-started.program, SIGKILL);
    kill(started.program, SIGKILL);
    rusage usage{};
    wait4(started.program, &report.wait_status, 0, &usage);
    report.peak_kibibytes = usage.ru_maxrss;
    while (kill_children()) {
        waitpid(-1, nullptr, 0);
    }
    send(reports_number, report);
    _exit(0);
}

std::vector<std::string> environment_lines(const EnvironmentChanges& changes) {
    std::vector<std::string> lines;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string line = *entry;
        if (!changes.contains(line.substr(0, line.find('=')))) {
            lines.push_back(line);
        }
    }
    for (const auto& [name, value] : changes) {
        if (value) {
            lines.push_back(name + "=" + *value);
        }
    }
    return lines;
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
    std::vector<char*> pointers(texts.size() + 1, nullptr);
    for (std::size_t i = 0; i < texts.size(); ++i) {
        pointers[i] = texts[i].data();
    }
    return pointers;
}

std::filesystem::path program_file(const Command& command) {
    const std::string& name = command.arguments.at(0);
    if (name.find('/') != std::string::npos) {
        return name;
    }
    const auto found = find_program(name, command.environment);
    if (!found) {
        throw Error(ErrorKind::system, fmt::format("cannot start '{}': it is not on the PATH", name));
    }
    return *found;
}

} // namespace

Keeper start_kept(const Command& command, const StandardStreams& streams) {
    const std::filesystem::path file = program_file(command);
    std::vector<std::string> arguments = command.arguments;
    std::vector<std::string> environment = environment_lines(command.environment);
    const std::vector<char*> argument_pointers = pointers_to(arguments);
    const std::vector<char*> environment_pointers = pointers_to(environment);
    const std::string attempt = fmt::format("cannot start '{}'", arguments[0]);
    Pipe lifeline = make_pipe();
    Pipe reports = make_pipe();

    const pid_t keeper = fork();
    if (keeper < 0) {
        throw errno_error(attempt);
    }
    if (keeper == 0) {
        keep_only(
            {streams.input, streams.output, streams.errors, lifeline.reader.get(), reports.writer.get()});
        keep({file.c_str(), argument_pointers.data(), environment_pointers.data(), command.folder.c_str()});
    }
    reports.writer.close();
    StartReport started{-1, ECHILD};
    TEMP_FAILURE_RETRY(read(reports.reader.get(), &started, sizeof started));
    if (started.error != 0) {
        TEMP_FAILURE_RETRY(waitpid(keeper, nullptr, 0));
        errno = started.error;
        throw errno_error(attempt);
    }
    return {keeper, started.program, std::move(lifeline.writer), std::move(reports.reader)};
}

} // namespace fuselab::bench
