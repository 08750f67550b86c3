#include "engine/backends/cpu/host.hpp"

#include "engine/base/error.hpp"
#include "engine/base/host_memory.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <fstream>
#include <set>

namespace fuselab::engine::cpu {
namespace {

std::string first_line(const std::string& path) {
    std::ifstream file(path);
    std::string line;
    std::getline(file, line);
    return line;
}

/// The value in a file of "key: value" lines.
std::optional<std::string> field(const std::string& path, std::string_view key) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
        const std::size_t start = line.find_first_not_of(" \t:", key.size());
        if (line.starts_with(key) && start != std::string::npos) {
            return line.substr(start);
        }
    }
    return std::nullopt;
}

/// The file holds "max PERIOD", or "QUOTA PERIOD" in microseconds.
std::optional<int> quota_cores() {
    std::ifstream file("/sys/fs/cgroup/cpu.max");
    long quota = 0;
    long period = 0;
    if (file >> quota >> period && period > 0) {
        return static_cast<int>(quota / period);
    }
    return std::nullopt;
}

} // namespace

Device describe_host() {
    return {field("/proc/cpuinfo", "model name").value_or("CPU"), available_host_bytes()};
}

int usable_cores() {
    cpu_set_t allowed;
    if (::sched_getaffinity(0, sizeof(allowed), &allowed) != 0) {
        return 1;
    }
    std::set<std::string> cores;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (CPU_ISSET(cpu, &allowed)) {
            const std::string siblings =
                first_line(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
            cores.insert(siblings.empty() ? std::to_string(cpu) : siblings);
        }
    }
    const auto count = static_cast<int>(cores.size());
    return std::max(1, std::min(count, quota_cores().value_or(count)));
}

Buffer allocate_host(std::size_t bytes) {
    const std::size_t size = std::max<std::size_t>(bytes, 1);
    void* address = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (address == MAP_FAILED) {
        throw Error(ErrorKind::out_of_memory, fmt::format("cannot allocate {} bytes of host memory", bytes));
    }
    ::madvise(address, size, MADV_HUGEPAGE); // only advice: a refusal costs a little speed
    return {static_cast<std::byte*>(address), [size](std::byte* first) { ::munmap(first, size); }};
}

} // namespace fuselab::engine::cpu
