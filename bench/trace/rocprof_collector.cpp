#include "bench/trace/rocprof_collector.hpp"

#include "bench/core/kernel_name.hpp"
#include "bench/import/cells.hpp"
#include "bench/system/command.hpp"
#include "engine/base/numbers.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <ctime>
#include <istream>

namespace fuselab::bench {
namespace {

/// rocprofv3 dates by the boot clock, which also runs while the machine sleeps.
std::int64_t boot_clock_lead_ns() {
    const auto now_ns = [](clockid_t clock) {
        timespec time{};
        clock_gettime(clock, &time);
        return std::int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
    };
    const std::int64_t boot_ns = now_ns(CLOCK_BOOTTIME);
    return std::max<std::int64_t>(boot_ns - now_ns(CLOCK_MONOTONIC), 0);
}

/// HIP does its copies and fills with kernels, which other vendors do not count as launches.
bool is_runtime_kernel(std::string_view name) {
    return name.starts_with("__amd_rocclr_");
}

} // namespace

std::optional<std::filesystem::path> find_rocprofv3(const EnvironmentChanges& environment) {
    if (auto on_path = find_program("rocprofv3", environment)) {
        return on_path;
    }
    return find_program(environment_value("ROCM_PATH", environment).value_or("/opt/rocm") + "/bin/rocprofv3");
}

void read_kernel_trace(std::istream& file, std::int64_t clock_lead_ns, Trace& trace) {
    std::string line;
    std::getline(file, line);
    const std::vector<std::string> header = imported::split_cells(trimmed(line), ',').texts;
    const auto column = [&](std::string_view name) -> std::size_t {
        return std::ranges::find(header, name) - header.begin();
    };
    const std::size_t name_at = column("Kernel_Name");
    const std::size_t start_at = column("Start_Timestamp");
    if (std::max(name_at, start_at) == header.size()) {
        trace.note("rocprofv3's kernel trace has no Kernel_Name or no Start_Timestamp column");
        return;
    }
    std::map<std::string, std::string> short_names;
    for (int number = 2; std::getline(file, line); ++number) {
        if (trimmed(line).empty()) {
            continue;
        }
        const std::vector<std::string> row = imported::split_cells(trimmed(line), ',').texts;
        const auto start_ns =
            row.size() == header.size() ? as_number<std::int64_t>(row[start_at]) : std::nullopt;
        if (!start_ns) {
            trace.note(fmt::format("rocprofv3's kernel trace is damaged or cut off at line {}", number));
            return;
        }
        if (const std::string& name = row[name_at]; !is_runtime_kernel(name)) {
            if (!short_names.contains(name)) {
                short_names[name] = short_kernel_name(name);
            }
            trace.add(short_names[name], *start_ns - clock_lead_ns);
        }
    }
}

EnvironmentChanges RocprofCollector::injected(EnvironmentChanges environment) const {
    return outbox_.shown_in(std::move(environment));
}

std::vector<std::string> RocprofCollector::launcher() const {
    if (!program_) {
        return {};
    }
    // With no name given, each process writes files of its own.
    return {*program_, "--kernel-trace", "--output-format", "csv", "-d", outbox_.path(), "--"};
}

Trace RocprofCollector::read() const {
    Trace trace;
    if (killed_) {
        trace.note("the program did not end in order, so its trace is incomplete");
    }
    const std::int64_t clock_lead_ns = boot_clock_lead_ns();
    read_trace_files(outbox_, "*kernel_trace.csv", trace,
                     [&](std::istream& file) { read_kernel_trace(file, clock_lead_ns, trace); });
    return trace;
}

std::string RocprofCollector::why_empty() const {
    return program_ ? "rocprofv3 saw no kernel launch"
                    : "rocprofv3, which counts launches on AMD GPUs, is not on PATH or under ROCM_PATH";
}

} // namespace fuselab::bench
