#include "bench/measure/devices/process_table.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

namespace fuselab::bench {
namespace {

/// Empty when there is no such process.
std::string status_field(int pid, const std::string& name) {
    std::ifstream status(fmt::format("/proc/{}/status", pid));
    for (std::string line; std::getline(status, line);) {
        if (line.starts_with(name + ":\t")) {
            return line.substr(name.size() + 2);
        }
    }
    return {};
}

} // namespace

std::string describe_process(int pid) {
    const std::string name = status_field(pid, "Name");
    return name.empty() ? fmt::format("process {}", pid) : fmt::format("{} ({})", name, pid);
}

bool is_own_process(int pid) {
    while (pid > 1 && pid != getpid()) {
        pid = static_cast<int>(std::strtol(status_field(pid, "PPid").c_str(), nullptr, 10));
    }
    return pid == getpid();
}

} // namespace fuselab::bench
