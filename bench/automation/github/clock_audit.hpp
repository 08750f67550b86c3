// A worker times itself, and a head's worker is the head's code. So what it reports is held against the lab's
// own clock. A request always takes a little longer than the work that is timed; the base shows how much.
#pragma once

#include "bench/arms/drivers/session.hpp"
#include "bench/core/side.hpp"

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench::github {

class ClockAudit {
public:
    void add(Side side, const Load& load, const SelfTiming& timing);

    /// For the first kind of work of which the patch usually leaves far more time unreported than the base.
    [[nodiscard]] std::optional<Failure> finding() const;

private:
    struct Kind {
        std::string model;
        Settings settings;
        std::string test;

        bool operator<(const Kind& other) const;
    };
    struct Seconds {
        std::vector<double> reported;
        std::vector<double> unreported;
    };

    std::mutex mutex_;
    std::map<Kind, Both<Seconds>> seconds_;
};

} // namespace fuselab::bench::github
