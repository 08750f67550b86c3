// Jobs that are reached through a child's pipes: on this machine, or through ssh. The order goes in as data,
// never as arguments, and the input then stays open: when it closes, the job knows that its run is gone.
#include "bench/core/shell_words.hpp"
#include "bench/measure/schedule/occupation.hpp"
#include "bench/run/fleet/place.hpp"
#include "bench/system/capture.hpp"
#include "bench/system/folders.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

class PipedJob : public Job {
public:
    PipedJob(const Command& command, const std::string& order) : process_(command) { process_.write(order); }

    std::string read() override { return process_.read_some(deadline_in(0.005)); }

    std::optional<Failure> end() override {
        if (!process_.output_ended()) {
            return std::nullopt;
        }
        const Exit exit = process_.wait(deadline_in(5));
        const std::string last_words = last_lines(process_.log(), 1);
        return Failure{.message = "it " + exit.describe() + (last_words.empty() ? "" : ": " + last_words),
                       .log_tail = last_lines(process_.log(), 20)};
    }

private:
    Process process_;
};

class PipedPlace : public Place {
public:
    PipedPlace(Command command, Locate locate) : command_(std::move(command)), locate_(std::move(locate)) {}

    bool has_room(const Run& next, const std::vector<const Run*>& running) override {
        return std::ranges::none_of(
            running, [&](const Run* other) { return placement(*other).overlaps(placement(next)); });
    }

    std::unique_ptr<Job> start(const Run& /*subrun*/, const std::string& order) override {
        return std::make_unique<PipedJob>(command_, order);
    }

private:
    [[nodiscard]] Placement placement(const Run& subrun) const {
        Placement all;
        for (const Cell& cell : subrun.cells) {
            all.add(placement_of(subrun, cell, locate_));
        }
        return all;
    }

    Command command_;
    Locate locate_;
};

} // namespace

std::unique_ptr<Place> open_local(DevicePool& pool) {
    return std::make_unique<PipedPlace>(Command{{program_folder() / "fuselab", "job"}},
                                        std::bind_front(&DevicePool::locate, &pool));
}

std::unique_ptr<Place> open_ssh(const std::string& host, const FleetOptions& fleet) {
    require_client("ssh", "openssh-client");
    // ssh keeps the first value of an option, so the user's come first. Ours make a dead link end within a
    // minute.
    Command command{{"ssh"}};
    std::ranges::copy(fleet.ssh_arguments, std::back_inserter(command.arguments));
    command.arguments.insert(command.arguments.end(),
                             {"-T", "-oBatchMode=yes", "-oConnectTimeout=30", "-oServerAliveInterval=15",
                              "-oServerAliveCountMax=4", "--", host,
                              shell_line(std::vector<std::string>{"sh", "-c", job_script(fleet, {})})});
    // From here that machine's devices are known only by their names.
    return std::make_unique<PipedPlace>(
        command, [](const DeviceChoice& choice) { return DeviceMap({}).locate(choice); });
}

} // namespace fuselab::bench
