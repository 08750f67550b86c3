// The lab's side of the Level Zero library: the environment that preloads it into any program, and its
// traces.
#pragma once

#include "bench/system/outbox.hpp"
#include "bench/trace/collector.hpp"

namespace fuselab::bench {

class LevelZeroCollector : public Collector {
public:
    LevelZeroCollector();

    [[nodiscard]] EnvironmentChanges injected(EnvironmentChanges environment) const override;
    [[nodiscard]] Trace read() const override;
    [[nodiscard]] std::string why_empty() const override;

private:
    Outbox outbox_;
    std::optional<ScratchFolder> link_folder_;
    std::optional<std::filesystem::path> library_;
};

} // namespace fuselab::bench
