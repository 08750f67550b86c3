#include "bench/system/machine.hpp"

#include "engine/base/numbers.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <fstream>
#include <set>
#include <sstream>

namespace fuselab::bench {
namespace {

/// The rest of the first line that starts with `key`.
std::string field(const std::string& file, std::string_view key = {}) {
    std::ifstream lines(file);
    for (std::string line; std::getline(lines, line);) {
        if (line.starts_with(key)) {
            return line.substr(std::min(line.size(), line.find_first_not_of(" \t:", key.size())));
        }
    }
    return {};
}

std::optional<std::int64_t> memory_figure(std::string_view key) {
    const auto kibibytes = leading_number<std::int64_t>(field("/proc/meminfo", key));
    const auto limit = leading_number<std::int64_t>(field("/sys/fs/cgroup/memory.max"));
    if (!kibibytes) {
        return limit;
    }
    return std::min(*kibibytes * 1024, limit.value_or(INT64_MAX));
}

} // namespace

std::string host_name() {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    return name.data();
}

std::string processor_name() {
    return field("/proc/cpuinfo", "model name");
}

int usable_cores() {
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    sched_getaffinity(0, sizeof allowed, &allowed);
    std::set<std::string> cores;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (CPU_ISSET(cpu, &allowed)) {
            const std::string siblings =
                field(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
            cores.insert(siblings.empty() ? std::to_string(cpu) : siblings);
        }
    }
    auto count = static_cast<std::int64_t>(cores.size());
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (std::istringstream(field("/sys/fs/cgroup/cpu.max")) >> quota >> period && period > 0) {
        count = std::min(count, quota / period);
    }
    return static_cast<int>(std::max<std::int64_t>(count, 1));
}

std::optional<std::int64_t> total_memory_bytes() {
    return memory_figure("MemTotal");
}

std::optional<std::int64_t> available_memory_bytes() {
    return memory_figure("MemAvailable");
}

std::optional<std::int64_t> out_of_memory_kills() {
    return leading_number<std::int64_t>(field("/proc/vmstat", "oom_kill"));
}

std::string utc_now() {
    return utc_at(std::time(nullptr));
}

std::string utc_at(std::int64_t unix_seconds) {
    const std::time_t moment = unix_seconds;
    std::tm parts{};
    std::array<char, 32> text{};
    std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&moment, &parts));
    return text.data();
}

} // namespace fuselab::bench
