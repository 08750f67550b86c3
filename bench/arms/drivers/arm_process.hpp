// What all drivers share: an arm's command line, and the reading of a process's end as a failure.
#pragma once

#include "bench/arms/drivers/session.hpp"
#include "bench/system/capture.hpp"

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench {

/// The arm's wrapper, its command and `more`, in its environment.
Command command_of(const Arm& arm, const std::vector<std::string>& more = {});

/// A regular expression that matches this text alone, for a program that takes a filter.
std::string pattern_for(std::string_view text);

/// A crash with the end of its log, or `out_of_memory` where the message or the log says so.
Failure crash(const std::string& message, std::string_view log);

/// Made before a process starts, so that it can tell the kernel's killer from any other SIGKILL.
class Coroner {
public:
    Coroner();

    [[nodiscard]] Failure explain(const Exit& exit, std::string_view log) const;

private:
    std::optional<std::int64_t> kills_before_;
};

/// Notes how long a program that stays loaded took to load. Made before its process starts.
class LoadTimer {
public:
    void stop();
    [[nodiscard]] Usage usage_of(const Process& process) const;

private:
    std::chrono::steady_clock::time_point begun_ = std::chrono::steady_clock::now();
    std::optional<double> seconds_;
};

/// Runs the arm to a clean end, within the load's timeout.
Outcome<Captured> run_to_end(const Arm& arm, const std::vector<std::string>& more, const Load& load);

/// For a program that is run to its end for each request. Nothing loads beforehand, and nothing stays warm.
class OneShotSession : public Session {
public:
    OneShotSession(Arm arm, Load load) : arm_(std::move(arm)), load_(std::move(load)) {}

    Outcome<Properties> loaded() override { return Properties{}; }
    Outcome<std::vector<double>> repeat(const Work& work, int /*warm_ups*/, int passes) override {
        return Session::repeat(work, 0, passes);
    }

    Usage usage() override { return {.peak_bytes = peak_bytes_}; }

protected:
    Outcome<Captured> run(const std::vector<std::string>& more = {}) {
        Outcome<Captured> result = run_to_end(arm_, more, load_);
        peak_bytes_ = std::max(peak_bytes_, result ? result->exit.peak_bytes : std::nullopt);
        return result;
    }

private:
    Arm arm_;
    Load load_;
    std::optional<std::int64_t> peak_bytes_;
};

} // namespace fuselab::bench
