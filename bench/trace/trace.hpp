// What a collector library saw in the processes that it was injected into. Each process writes one file of
// lines, with times in nanoseconds of the monotonic clock:
//   kernel ID NAME           names a kernel, before its first launch
//   launch ID CALL TIME      it began on the device at TIME, because of that API call; END DEVICE may follow
//   took CALL NANOSECONDS    the device's time for a call whose work has no END
//   given CALL TIME KIND WORD...   a kernel, memcpy or memset was asked for with these possible addresses
//   call CALL TIME           the call was made on the host at TIME
//   open ID TIME NAME        a named range begins; `close ID TIME` ends it
//   error TEXT               the trace is not whole
//   end                      the process ended in order, and everything has been written
#pragma once

#include "bench/analysis/step.hpp"
#include "bench/core/census.hpp"
#include "engine/base/strings.hpp"

#include <cstdint>
#include <iosfwd>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fuselab::bench {

struct TimeSpan {
    std::int64_t start_ns = 0;
    std::int64_t end_ns = 0;

    [[nodiscard]] bool contains(std::int64_t time_ns) const {
        return start_ns <= time_ns && time_ns <= end_ns;
    }
};

/// The time now, for the edge of a span. It keeps launches clear of it, since a tracer's clock is only fitted
/// to ours.
std::int64_t quiet_moment_ns();

class Trace {
public:
    /// Adds one process's file. A damaged or cut-off one becomes the `problem`.
    void read(std::istream& file);

    /// Adds launches that another tool saw, under a name that is already short.
    void add(const std::string& kernel, std::int64_t time_ns, std::int64_t count = 1);

    /// Keeps the first problem.
    void note(const std::string& problem);

    /// Why counts would be too low. Empty when the trace is whole.
    [[nodiscard]] const std::string& problem() const { return problem_; }

    [[nodiscard]] std::vector<TimeSpan> ranges_named(const std::string& name) const;

    [[nodiscard]] LaunchCounts counts() const;
    /// Of the launches that the host asked for during any of the spans, whenever the device ran them.
    [[nodiscard]] LaunchCounts counts(std::span<const TimeSpan> spans) const;
    /// The device's time for the same launches. Where kernels overlap, the time is the earlier one's, so the
    /// sum is how long the device was busy. Empty unless every launch was timed.
    [[nodiscard]] KernelTimes times(std::span<const TimeSpan> spans) const;

    /// What the host asked for during the span, in order, where arguments were traced.
    [[nodiscard]] std::vector<analysis::Launch> launches_with_arguments(TimeSpan span) const;

private:
    class Reader;

    struct Launch {
        std::size_t kernel = 0; // an index into kernels_
        std::int64_t time_ns = 0;
        std::int64_t count = 1;
        std::optional<std::int64_t> nanoseconds;
    };

    [[nodiscard]] std::vector<Launch> launches_in(std::span<const TimeSpan> spans) const;
    std::size_t index_of(const std::string& kernel);

    std::vector<std::string> kernels_;
    std::map<std::string, std::size_t> kernel_indices_;
    std::vector<Launch> launches_;
    std::multimap<std::int64_t, analysis::Launch> with_arguments_; // by the time of the call
    std::multimap<std::string, TimeSpan> ranges_;
    std::string problem_;
};

} // namespace fuselab::bench
