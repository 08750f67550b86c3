// What a traced arm leaves behind or prints: a collector's file, rocprofv3's table, or the Vulkan log.
#include "bench/trace/rocprof_collector.hpp"
#include "bench/trace/trace.hpp"
#include "bench/trace/vulkan_collector.hpp"
#include "tests/fuzz/targets.hpp"

#include <algorithm>
#include <cstdint>
#include <sstream>

namespace fuselab::fuzz {

void read_launches(std::string_view bytes) {
    std::array<bench::Trace, 3> traces;
    std::istringstream lines{std::string(bytes)};
    traces[0].read(lines);
    std::istringstream table{std::string(bytes)};
    bench::read_kernel_trace(table, 0, traces[1]);
    bench::VulkanCollector log;
    log.hear(bytes);
    traces[2] = log.read();

    constexpr std::array<bench::TimeSpan, 1> always{{{0, INT64_MAX}}};
    for (const bench::Trace& trace : traces) {
        insist(
            std::ranges::all_of(trace.counts(always), [](const auto& kernel) { return kernel.second > 0; }),
            "a kernel that is counted was launched");
        static_cast<void>(trace.times(always));
        static_cast<void>(trace.launches_with_arguments(always.front()));
    }
}

} // namespace fuselab::fuzz
