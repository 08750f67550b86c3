#include "bench/trace/collector.hpp"

#include "bench/system/command.hpp"
#include "bench/trace/cupti_collector.hpp"
#include "bench/trace/level_zero_collector.hpp"
#include "bench/trace/rocprof_collector.hpp"
#include "bench/trace/vulkan_collector.hpp"
#include "engine/base/strings.hpp"

#include <sstream>

namespace fuselab::bench {
namespace {

bool is_there(const char* path) {
    std::error_code ignored;
    return std::filesystem::exists(path, ignored);
}

} // namespace

std::unique_ptr<Collector> make_collector(CensusSource source, const EnvironmentChanges& environment) {
    switch (source) {
    case CensusSource::level_zero:
        return std::make_unique<LevelZeroCollector>();
    case CensusSource::rocprofv3:
        return std::make_unique<RocprofCollector>(environment);
    case CensusSource::vulkan_ops:
        return std::make_unique<VulkanCollector>();
    case CensusSource::cupti:
        break;
    }
    return std::make_unique<CuptiCollector>();
}

std::optional<CensusSource> source_for_devices(std::string_view devices) {
    constexpr std::array<std::pair<std::string_view, CensusSource>, 4> kinds = {{
        {"cuda", CensusSource::cupti},
        {"sycl", CensusSource::level_zero},
        {"rocm", CensusSource::rocprofv3},
        {"vulkan", CensusSource::vulkan_ops},
    }};
    const std::string names = lower_case(devices);
    for (const auto& [prefix, source] : kinds) {
        if (names.starts_with(prefix)) {
            return source;
        }
    }
    return std::nullopt;
}

CensusSource source_for_machine(const EnvironmentChanges& environment) {
    if (environment_value("ZE_ENABLE_ALT_DRIVERS", environment)) {
        return CensusSource::level_zero;
    }
    // Intel comes last, since its driver also serves the graphics inside a processor.
    if (is_there("/dev/nvidiactl")) {
        return CensusSource::cupti;
    }
    if (is_there("/dev/kfd") && find_rocprofv3(environment)) {
        return CensusSource::rocprofv3;
    }
    if (is_there("/sys/bus/pci/drivers/xe") || is_there("/sys/bus/pci/drivers/i915")) {
        return CensusSource::level_zero;
    }
    return CensusSource::cupti;
}

void read_trace_files(const Outbox& outbox, const std::string& pattern, Trace& trace,
                      const std::function<void(std::istream&)>& read) {
    std::size_t bytes_left = 1U << 30U;
    for (const std::filesystem::path& name : outbox.names()) {
        if (!matches(name, {pattern.c_str()})) {
            continue;
        }
        std::optional<std::string> contents = outbox.read(name, bytes_left);
        if (!contents) {
            trace.note("its trace cannot be read, or is over 1 GiB, which is the limit");
            return;
        }
        bytes_left -= contents->size();
        std::istringstream file(std::move(*contents));
        read(file);
    }
}

} // namespace fuselab::bench
