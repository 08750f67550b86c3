#include "bench/run/fleet/slurm_needs.hpp"

#include "bench/config/values.hpp"
#include "bench/core/device.hpp"
#include "bench/system/command.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <sstream>

namespace fuselab::bench {
namespace {

int gpus_named(const std::string& devices) {
    int count = 0;
    for (const std::string& name : split_list(devices, '/')) {
        const auto number = static_cast<int>(std::min<std::size_t>(parse_device_name(name).number, 1023));
        count = names_cpu(name) ? count : std::max(count, number + 1);
    }
    return count;
}

int gpus_for(const Settings& settings) {
    const auto devices = find(settings, setting::devices);
    const auto split = find(settings, setting::tensor_split).value_or("1");
    const int count =
        devices && devices != "auto" ? gpus_named(*devices) : static_cast<int>(split_list(split, '/').size());
    return has(settings, setting::logical_devices) ? std::min(count, 1) : count;
}

} // namespace

Partition parse_partition(std::string_view listing) {
    std::optional<int> fewest;
    bool has_gpus = false;
    std::istringstream lines{std::string(listing)};
    int processors = 0;
    for (std::string resources; lines >> processors && std::getline(lines, resources);) {
        fewest = std::min(processors, fewest.value_or(processors));
        has_gpus |= resources.find("gpu") != std::string::npos;
    }
    return {std::max(fewest.value_or(1), 1), has_gpus};
}

std::vector<std::string> slurm_needs(const Run& subrun, const Partition& partition) {
    constexpr int usual_threads = 8;
    const Settings& settings = subrun.cells.front().settings; // the same for all of a subrun
    const auto threads =
        find(settings, setting::threads).value_or(std::min(usual_threads, partition.processors));
    std::vector<std::string> needs{"--nodes=1", "--ntasks=1", fmt::format("--cpus-per-task={}", threads)};
    // A flag would override the user's variable.
    const std::string resources = environment_value("SBATCH_GRES").value_or("");
    const bool has_own_gpus =
        contains(resources, "gpu") ||
        std::ranges::any_of(std::array{"SBATCH_GPUS", "SBATCH_GPUS_PER_NODE", "SBATCH_GPUS_PER_TASK"},
                            [](const char* name) { return environment_value(name).has_value(); });
    if (const int gpus = gpus_for(settings); gpus > 0 && partition.has_gpus && !has_own_gpus) {
        needs.push_back(fmt::format("--gres=gpu:{}{}{}", gpus, resources.empty() ? "" : ",", resources));
    }
    return needs;
}

void require_slurms_devices(const Run& run) {
    for (const Arm& arm : run.arms) {
        for (const char* variable : {"CUDA_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "ROCR_VISIBLE_DEVICES"}) {
            if (arm.environment.contains(variable)) {
                throw Error(
                    ErrorKind::bad_input,
                    fmt::format("{} changes {}, by which Slurm gives a job its GPUs", arm.text, variable),
                    "choose among them with --device");
            }
        }
    }
}

} // namespace fuselab::bench
