// The lab's side of the CUPTI library: the environment that injects it into any CUDA program, and its traces.
#pragma once

#include "bench/system/outbox.hpp"
#include "bench/trace/collector.hpp"

#include <optional>

namespace fuselab::bench {

class CuptiCollector : public Collector {
public:
    CuptiCollector();

    /// `environment` with the injection added; unchanged when fuselab was built without CUDA.
    [[nodiscard]] EnvironmentChanges injected(EnvironmentChanges environment) const override;

    /// All that was traced. A process writes its trace as it exits.
    [[nodiscard]] Trace read() const override;

    /// Why a whole trace holds no launch.
    [[nodiscard]] std::string why_empty() const override;

private:
    std::optional<std::filesystem::path> library_;
    Outbox outbox_;
};

} // namespace fuselab::bench
