// Jobs through sbatch. Each has a folder in the cache, which the nodes must share, for its order, its output
// and the run's pulse.
#include "bench/run/fleet/lifeline.hpp"
#include "bench/run/fleet/place.hpp"
#include "bench/run/fleet/slurm_needs.hpp"
#include "bench/system/capture.hpp"
#include "bench/system/folders.hpp"
#include "bench/system/interrupt.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <sstream>

namespace fuselab::bench {
namespace {

constexpr double client_seconds = 60;

class SlurmJob : public Job {
public:
    SlurmJob(std::vector<std::string> arguments, const FleetOptions& fleet, const std::string& order)
        : folder_(cache_folder() / "jobs"), pulse_(folder_.path()) {
        write_file(order_file(folder_.path()), order);
        // --wait tells of the job's end without polling from here, and without the accounting daemon.
        arguments.insert(arguments.end(),
                         {"--parsable", "--wait", "--no-requeue", "--job-name=" + name(),
                          "--chdir=" + folder_.path().string(), "--output=output", "--error=errors"});
        sbatch_.emplace(Command{std::move(arguments)});
        sbatch_->write(fmt::format("#!/bin/sh\n{}\n", job_script(fleet, {folder_.path()})));
        sbatch_->close_input();
    }

    ~SlurmJob() override {
        const Uninterrupted guard;
        sbatch_.reset();
        try {
            capture({{"scancel", "--name=" + name()}}, {.deadline = deadline_in(client_seconds)});
        } catch (const Error&) { // NOLINT(bugprone-empty-catch): it ends by itself when the pulse stops
        }
    }

    std::string read() override {
        pulse_.beat();
        id_ += sbatch_->read_some(deadline_in(0.005));
        std::ifstream output(folder_.path() / "output", std::ios::binary); // opened anew, which NFS needs
        std::ostringstream bytes;
        if (output.seekg(offset_)) {
            bytes << output.rdbuf();
        }
        offset_ += std::ssize(bytes.view());
        return std::move(bytes).str();
    }

    std::optional<Failure> end() override {
        constexpr double network_file_lag_seconds = 3;
        if (!sbatch_->output_ended()) {
            return std::nullopt;
        }
        if (!last_look_) {
            last_look_ = deadline_in(id_.empty() ? 0 : network_file_lag_seconds);
        }
        return Deadline::clock::now() < *last_look_ ? std::nullopt : std::optional(explain());
    }

private:
    [[nodiscard]] std::string name() const { return folder_.path().filename(); }

    Failure explain() {
        const Exit exit = sbatch_->wait(deadline_in(5));
        const std::string id = id_.substr(0, id_.find_first_of(";\n"));
        if (id.empty()) {
            return {.message = fmt::format("sbatch {}: {}", exit.describe(), last_lines(sbatch_->log(), 1)),
                    .log_tail = last_lines(sbatch_->log(), 20)};
        }
        const Captured state =
            capture({{"squeue", "--noheader", "--states=all", "--format=%T", "--jobs=" + id}},
                    {.deadline = deadline_in(client_seconds)});
        Failure failure{.message =
                            fmt::format("Slurm job {} ended as {}", id,
                                        state.output.empty() ? "unknown" : last_lines(state.output, 1))};
        if (const auto errors = folder_.path() / "errors"; exists(errors)) {
            failure.log_tail = last_lines(read_file(errors), 20);
        } else if (!state.output.starts_with("CANCELLED")) {
            failure.message += "; its node must be able to write to " + folder_.path().parent_path().string();
        }
        return failure;
    }

    ScratchFolder folder_;
    Pulse pulse_;
    std::optional<Process> sbatch_;
    std::string id_; // as sbatch prints it
    std::streamoff offset_ = 0;
    std::optional<Deadline> last_look_;
};

class SlurmPlace : public Place {
public:
    SlurmPlace(Partition partition, FleetOptions fleet) : partition_(partition), fleet_(std::move(fleet)) {}

    bool has_room(const Run& /*next*/, const std::vector<const Run*>& /*running*/) override {
        return true; // Slurm keeps jobs apart
    }

    std::unique_ptr<Job> start(const Run& subrun, const std::string& order) override {
        // sbatch keeps the last value of an option, so the user's come after ours.
        std::vector<std::string> arguments{"sbatch", "--partition=" + destination.target};
        std::ranges::copy(slurm_needs(subrun, partition_), std::back_inserter(arguments));
        std::ranges::copy(fleet_.sbatch_arguments, std::back_inserter(arguments));
        return std::make_unique<SlurmJob>(std::move(arguments), fleet_, order);
    }

private:
    Partition partition_;
    FleetOptions fleet_;
};

} // namespace

std::unique_ptr<Place> open_slurm(const std::string& partition, const FleetOptions& fleet, const Run& run) {
    for (const char* program : {"sbatch", "sinfo", "squeue", "scancel"}) {
        require_client(program, "slurm-client, or start the run on the cluster's login node");
    }
    require_slurms_devices(run);
    const Captured listing =
        capture({{"sinfo", "--noheader", "--exact", "--format=%c %G", "--partition=" + partition}},
                {.deadline = deadline_in(client_seconds)});
    if (!listing.exit.succeeded()) {
        throw Error(ErrorKind::system,
                    fmt::format("sinfo {}: {}", listing.exit.describe(), last_lines(listing.errors, 1)));
    }
    if (listing.output.empty()) {
        throw Error(ErrorKind::bad_input, fmt::format("Slurm has no partition '{}'", partition),
                    "sinfo lists them");
    }
    return std::make_unique<SlurmPlace>(parse_partition(listing.output), fleet);
}

} // namespace fuselab::bench
