// Somewhere that runs `fuselab job`. To add a scheduler, implement these two and name it in open_places().
#pragma once

#include "bench/core/run.hpp"
#include "bench/measure/devices/pool.hpp"
#include "bench/run/fleet/options.hpp"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench {

/// Destroying it ends the job.
class Job {
public:
    virtual ~Job() = default;

    /// What it has printed since it was last asked. Waits no more than a moment.
    virtual std::string read() = 0;
    /// Once nothing more can come, how it ended. That matters only when it had not finished.
    virtual std::optional<Failure> end() = 0;
};

class Place {
public:
    virtual ~Place() = default;

    /// Whether a job of `next` may start beside those that run here. Each is a subrun.
    virtual bool has_room(const Run& next, const std::vector<const Run*>& running) = 0;
    /// `order` is the job's input. Throws when it cannot be started.
    virtual std::unique_ptr<Job> start(const Run& subrun, const std::string& order) = 0;

    Destination destination;
    int most_jobs = 1;
};

using Places = std::vector<std::unique_ptr<Place>>;

/// Throws bad input for a place that cannot be used, as far as that shows before a job is sent.
Places open_places(const FleetOptions& fleet, const Run& run, DevicePool& pool);

std::unique_ptr<Place> open_local(DevicePool& pool);
std::unique_ptr<Place> open_ssh(const std::string& host, const FleetOptions& fleet);
std::unique_ptr<Place> open_slurm(const std::string& partition, const FleetOptions& fleet, const Run& run);

/// A line for sh that becomes `fuselab job` with these arguments.
std::string job_script(const FleetOptions& fleet, const std::vector<std::string>& arguments);

/// Throws when it is not on the PATH.
void require_client(const std::string& program, const std::string& package);

} // namespace fuselab::bench
