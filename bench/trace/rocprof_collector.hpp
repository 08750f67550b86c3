// Counts the launches of a HIP program by running it under AMD's rocprofv3, which writes a row for each.
#pragma once

#include "bench/system/outbox.hpp"
#include "bench/trace/collector.hpp"

namespace fuselab::bench {

/// On PATH, or in the bin folder of $ROCM_PATH or /opt/rocm.
std::optional<std::filesystem::path> find_rocprofv3(const EnvironmentChanges& environment = {});

/// Adds the rows of a kernel_trace.csv, whose clock is `clock_lead_ns` ahead of the monotonic one.
void read_kernel_trace(std::istream& file, std::int64_t clock_lead_ns, Trace& trace);

class RocprofCollector : public Collector {
public:
    explicit RocprofCollector(const EnvironmentChanges& environment)
        : program_(find_rocprofv3(environment)) {}

    [[nodiscard]] EnvironmentChanges injected(EnvironmentChanges environment) const override;
    [[nodiscard]] std::vector<std::string> launcher() const override;
    void note_killed() override { killed_ = true; }
    [[nodiscard]] Trace read() const override;
    [[nodiscard]] std::string why_empty() const override;

private:
    std::optional<std::filesystem::path> program_;
    Outbox outbox_;
    bool killed_ = false;
};

} // namespace fuselab::bench
