// How a job gets its order, and learns that its run has died, even by kill -9 on another machine. A piped job
// sees its input close. A batch job has no pipe, so its run keeps changing a file in the job's folder.
#pragma once

#include "bench/system/process.hpp"

#include <filesystem>
#include <string>

namespace fuselab::bench {

std::filesystem::path order_file(const std::filesystem::path& folder);

/// The run's side.
class Pulse {
public:
    explicit Pulse(std::filesystem::path folder) : folder_(std::move(folder)) {}

    /// Cheap to call often.
    void beat();

private:
    std::filesystem::path folder_;
    Deadline next_{};
    long count_ = 0;
};

/// The job's side. It compares the file with itself, since two machines' clocks need not agree.
class PulseWatch {
public:
    static constexpr int patience_looks = 60;

    explicit PulseWatch(std::filesystem::path folder) : folder_(std::move(folder)) {}

    /// To be called once a second.
    bool is_alive();

private:
    std::filesystem::path folder_;
    std::string last_;
    int still_looks_ = 0;
};

/// Reads the order from the folder, or from standard input when there is none. From then on the run's death
/// interrupts this process.
std::string take_order(const std::filesystem::path& folder);

} // namespace fuselab::bench
