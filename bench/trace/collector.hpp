// A way to see the launches of an unmodified program: one for each GPU interface.
#pragma once

#include "bench/core/properties.hpp"
#include "bench/system/outbox.hpp"
#include "bench/trace/trace.hpp"

#include <array>
#include <functional>
#include <memory>
#include <optional>

namespace fuselab::bench {

enum class CensusSource { cupti, level_zero, rocprofv3, vulkan_ops };

/// As they appear in Census::source.
constexpr std::array<std::string_view, 4> names_of(CensusSource) {
    return {"cupti", "level_zero", "rocprofv3", "vulkan_ops"};
}

class Collector {
public:
    virtual ~Collector() = default;

    /// `environment` with what makes a program report to this collector.
    [[nodiscard]] virtual EnvironmentChanges injected(EnvironmentChanges environment) const = 0;

    /// What goes right before the program on its command line.
    [[nodiscard]] virtual std::vector<std::string> launcher() const { return {}; }

    /// Takes what the program prints, in pieces, as it comes.
    virtual void hear(std::string_view /*output*/) {}

    /// Says that a watched program was killed, for a collector whose records would not show it.
    virtual void note_killed() {}

    /// All that was traced, once the programs have ended.
    [[nodiscard]] virtual Trace read() const = 0;

    /// Why a whole trace holds no launch.
    [[nodiscard]] virtual std::string why_empty() const = 0;
};

/// For programs that run in `environment`. A collector whose tool is missing says so in why_empty().
std::unique_ptr<Collector> make_collector(CensusSource source, const EnvironmentChanges& environment = {});

/// For devices as llama.cpp names them: "SYCL0/SYCL1". Nothing for the CPU or an unknown kind.
std::optional<CensusSource> source_for_devices(std::string_view devices);

/// The best guess for a program that does not name its devices, from the GPU drivers of this machine.
CensusSource source_for_machine(const EnvironmentChanges& environment = {});

/// Hands `read` each file whose name matches the shell pattern. Past 1 GiB in all it notes that in the trace.
void read_trace_files(const Outbox& outbox, const std::string& pattern, Trace& trace,
                      const std::function<void(std::istream&)>& read);

} // namespace fuselab::bench
