#include "bench/run/fleet/place.hpp"

#include "bench/core/shell_words.hpp"
#include "bench/system/command.hpp"
#include "bench/system/folders.hpp"

#include <fmt/core.h>

namespace fuselab::bench {
namespace {

std::unique_ptr<Place> open_place(const Destination& destination, const FleetOptions& fleet, const Run& run,
                                  DevicePool& pool) {
    switch (destination.transport) {
    case Transport::ssh:
        return open_ssh(destination.target, fleet);
    case Transport::slurm:
        return open_slurm(destination.target, fleet, run);
    case Transport::local:
        break;
    }
    return open_local(pool);
}

} // namespace

Places open_places(const FleetOptions& fleet, const Run& run, DevicePool& pool) {
    constexpr int polite_queue = 16;
    Places places;
    for (const Destination& destination :
         fleet.destinations.empty() ? std::vector{Destination{}} : fleet.destinations) {
        Place& place = *places.emplace_back(open_place(destination, fleet, run, pool));
        place.destination = destination;
        place.most_jobs =
            fleet.most_jobs.value_or(destination.transport == Transport::slurm ? polite_queue : 1);
    }
    return places;
}

std::string job_script(const FleetOptions& fleet, const std::vector<std::string>& arguments) {
    const std::string rest = "job " + shell_line(arguments);
    const auto quoted = [](const std::string& word) { return shell_line({&word, 1}); };
    if (!fleet.remote_program.empty()) {
        return fmt::format("exec {} {}", quoted(fleet.remote_program), rest);
    }
    return fmt::format("test -x {0} && exec {0} {1}; exec fuselab {1}", quoted(program_folder() / "fuselab"),
                       rest);
}

void require_client(const std::string& program, const std::string& package) {
    if (!find_program(program)) {
        throw Error(ErrorKind::bad_input, fmt::format("--on needs {}, which is not on the PATH", program),
                    "install " + package);
    }
}

} // namespace fuselab::bench
