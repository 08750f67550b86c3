#include "bench/arms/drivers/arm_process.hpp"

#include "bench/core/shell_words.hpp"
#include "bench/system/machine.hpp"
#include "bench/system/process_memory.hpp"
#include "engine/base/strings.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <csignal>

namespace fuselab::bench {
namespace {

constexpr int tail_lines = 20;

/// In the words of CUDA, HIP, Level Zero, Vulkan, ggml, C++ and Python, with case and punctuation left out.
bool speaks_of_memory(std::string_view text) {
    constexpr std::array signs{"outofmemory",      "outofdevicememory",    "outofhostmemory",
                               "memoryallocation", "statusallocfailed",    "failedtoallocate",
                               "unabletoallocate", "cannotallocatememory", "stdbadalloc",
                               "memoryerror"};
    std::string letters;
    for (const unsigned char letter : text) {
        if (std::isalpha(letter) != 0) {
            letters += static_cast<char>(std::tolower(letter));
        }
    }
    return std::ranges::any_of(signs,
                               [&](const char* sign) { return letters.find(sign) != std::string::npos; });
}

} // namespace

Command command_of(const Arm& arm, const std::vector<std::string>& more) {
    Command command{arm.command, arm.environment};
    add_arguments(command.arguments, more);
    command.arguments.insert(command.arguments.begin(), arm.wrapper.begin(), arm.wrapper.end());
    return command;
}

std::string pattern_for(std::string_view text) {
    constexpr std::string_view special = "\\^$.|?*+()[{";
    std::string pattern = "^";
    for (const char letter : text) {
        pattern += special.find(letter) == std::string_view::npos ? "" : "\\";
        pattern += letter;
    }
    return pattern + "$";
}

Failure crash(const std::string& message, std::string_view log) {
    constexpr int lines_with_a_backtrace = 60;
    const bool is_memory =
        speaks_of_memory(message) || speaks_of_memory(last_lines(log, lines_with_a_backtrace));
    return {is_memory ? Status::out_of_memory : Status::crashed, message, last_lines(log, tail_lines)};
}

Coroner::Coroner() : kills_before_(out_of_memory_kills()) {}

Failure Coroner::explain(const Exit& exit, std::string_view log) const {
    if (exit.timed_out) {
        return {Status::timeout, "it did not end in time; --timeout allows more",
                last_lines(log, tail_lines)};
    }
    const bool was_killed =
        exit.signal == SIGKILL || exit.code == 128 + SIGKILL; // the latter through a shell
    if (was_killed && out_of_memory_kills() > kills_before_) {
        return {Status::out_of_memory, "the kernel killed it for memory", last_lines(log, tail_lines)};
    }
    return crash("it " + exit.describe(), log);
}

void LoadTimer::stop() {
    seconds_ = std::chrono::duration<double>(std::chrono::steady_clock::now() - begun_).count();
}

Usage LoadTimer::usage_of(const Process& process) const {
    const std::optional<ProcessMemory> memory = memory_of_process(process.pid());
    return memory ? Usage{seconds_, memory->peak_bytes, memory->private_bytes} : Usage{seconds_};
}

Outcome<Captured> run_to_end(const Arm& arm, const std::vector<std::string>& more, const Load& load) {
    const Coroner coroner;
    CaptureOptions options{.deadline = deadline_in(load.timeout_seconds), .on_errors = load.on_log};
    if (load.on_log) {
        options.on_line = [&](std::string_view line) { load.on_log(std::string(line) + '\n'); };
    }
    try {
        Captured result = capture(command_of(arm, more), options);
        if (!result.exit.succeeded()) {
            return coroner.explain(result.exit, last_lines(result.output, tail_lines) + '\n' + result.errors);
        }
        return result;
    } catch (const Error& error) {
        return Failure{Status::crashed, error.what()};
    }
}

} // namespace fuselab::bench
