#include "bench/checks/checker.hpp"

#include "bench/arms/drivers/server_scenario.hpp"
#include "bench/checks/operators.hpp"
#include "bench/checks/outputs.hpp"
#include "bench/checks/serving.hpp"
#include "bench/checks/timed.hpp"
#include "bench/core/device.hpp"

#include <random>

namespace fuselab::bench {
namespace {

/// The first that the patch really used, else the first that was asked for.
std::string first_device(const Cell& cell) {
    const std::string asked = find(cell.settings, setting::devices).value_or("");
    const std::string devices = find(cell.loaded.patch, reported::devices).value_or(asked);
    return names_cpu(devices) ? "CPU" : devices.substr(0, devices.find('/'));
}

} // namespace

Checker::Checker(CheckOptions options) : options_(std::move(options)) {
    options_.seed = options_.seed.value_or(std::random_device()() % INT32_MAX);
}

std::optional<Load> Checker::first_load(const Pairing& pairing) const {
    return server_scenario(pairing.load.settings) ? std::nullopt : output_load(pairing, options_);
}

std::vector<Check> Checker::check(const Pairing& pairing) {
    std::vector<Check> checks = server_scenario(pairing.load.settings)
                                    ? std::vector{check_serving(pairing, options_)}
                                    : check_without_server(pairing);
    for (Check& check : checks) {
        check.cell = pairing.cells.front().id;
        // A server that compared tokens has done its part, though the default speculation found no draft.
        const bool has_served = check.figures.contains("tokens") && !options_.speculation_named;
        if (check.kind == CheckKind::ops || (check.kind == CheckKind::server && !has_served)) {
            check.figures[figure::required.key] = true;
        }
    }
    return checks;
}

std::vector<Check> Checker::check_without_server(const Pairing& pairing) {
    const Cell& cell = pairing.cells.front();
    CheckOptions options = options_;
    if (!restarted_.insert(cell.arms.patch).second) {
        options.starts = options.starts.value_or(2);
    }
    std::vector<Check> checks = check_outputs(pairing, options);
    const std::string device = first_device(cell);
    if (options_.wants(CheckKind::ops) && ops_done_.emplace(cell.arms.base, cell.arms.patch, device).second) {
        pairing.make_room();
        checks.push_back(
            check_operators(pairing.arms, device, options_, pairing.load.timeout_seconds, pairing.cells));
    }
    if (options_.wants(CheckKind::server) && scenarios_for(pairing.arms, cell.model, options_).empty()) {
        checks.push_back({.kind = CheckKind::server,
                          .summary = "it needs two llama.cpp builds, or --speculate mtp with the engine"});
    }
    return checks;
}

void Checker::check_rounds(std::vector<Check>& checks, const Pairing& pairing, const Cell& cell,
                           const Both<std::vector<Sample>>& samples) const {
    if (options_.wants(CheckKind::logits)) {
        check_timed_work(checks, pairing, cell, samples, options_);
    }
}

} // namespace fuselab::bench
