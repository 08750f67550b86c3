// Counts what llama.cpp's Vulkan back end lists in its own performance log. Those are operations of the
// graph, after fusion. They are not launches: one operation may dispatch several shaders.
#pragma once

#include "bench/trace/collector.hpp"

namespace fuselab::bench {

class VulkanCollector : public Collector {
public:
    [[nodiscard]] EnvironmentChanges injected(EnvironmentChanges environment) const override;

    /// The log has no clock, so an operation is dated by the arrival of its line.
    void hear(std::string_view output) override;

    void note_killed() override { killed_ = true; }
    [[nodiscard]] Trace read() const override;
    [[nodiscard]] std::string why_empty() const override;

private:
    void read_line(std::string_view line);

    Trace trace_;
    std::string unfinished_line_;
    bool in_table_ = false;
    bool killed_ = false;
};

} // namespace fuselab::bench
