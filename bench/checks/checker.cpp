#include "bench/checks/checker.hpp"

#include "bench/arms/drivers/server_scenario.hpp"
#include "bench/checks/operators.hpp"
#include "bench/checks/outputs.hpp"
#include "bench/checks/serving.hpp"
#include "bench/core/device_name.hpp"

namespace fuselab::bench {
namespace {

/// The first that the patch really used, else the first that was asked for.
std::string first_device(const Cell& cell) {
    const std::string asked = find(cell.settings, setting::devices).value_or("");
    const std::string devices = find(cell.loaded.patch, reported::devices).value_or(asked);
    return names_cpu(devices) ? "CPU" : devices.substr(0, devices.find('/'));
}

} // namespace

std::vector<Check> Checker::check(const Pairing& pairing, const Cell& cell) {
    std::vector<Check> checks;
    if (server_scenario(pairing.load.settings)) {
        checks.push_back(check_serving(pairing, options_));
    } else {
        checks = check_outputs(pairing, options_);
        const std::string device = first_device(cell);
        if (options_.wants(CheckKind::ops) &&
            ops_done_.emplace(cell.arms.base, cell.arms.patch, device).second) {
            checks.push_back(check_operators(pairing.arms, device, options_, pairing.load.timeout_seconds));
        }
        if (options_.wants(CheckKind::server) && scenarios_for(pairing.arms, cell.model, options_).empty()) {
            checks.push_back(
                {.kind = CheckKind::server,
                 .summary = "it needs two llama.cpp builds, or --speculate mtp with the engine"});
        }
    }
    for (Check& check : checks) {
        check.cell = cell.id;
    }
    return checks;
}

} // namespace fuselab::bench
