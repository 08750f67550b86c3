// Real worker processes as arms, and their checks by name.
#pragma once

#include "bench/arms/drivers/drivers.hpp"
#include "bench/checks/outputs.hpp"
#include "bench/system/folders.hpp"
#include "tests/built_program.hpp"

#include <map>

namespace fuselab::bench {

inline Arm engine_arm(const std::string& fusions) {
    return {.family = Family::engine,
            .command = {built_program("fuselab-engine-worker"), "--fusions", fusions}};
}

inline Arm planted_arm(const std::string& bug, const std::string& amount = "0") {
    return {.family = Family::engine, .command = {program_folder() / "planted_worker", bug, amount}};
}

/// On one CPU thread, with a micro-batch of 64. The patch's settings are changed by `patch_settings`.
inline std::map<std::string, Check> check_arms(const Arm& base, const Arm& patch, const std::string& model,
                                               CheckOptions options = {},
                                               const Settings& patch_settings = {}) {
    const Settings settings{
        {"devices", std::string("CPU")}, {"threads", std::int64_t{1}}, {"ubatch", std::int64_t{64}}};
    const auto start = [&](const Arm& arm, Load load) {
        for (const auto& [key, value] : &arm == &patch ? patch_settings : Settings{}) {
            load.settings[key] = value;
        }
        return start_session(arm, load);
    };
    options.starts = 2;
    std::map<std::string, Check> checks;
    for (const Check& check : check_outputs({{&base, &patch}, {model, settings}, start}, options)) {
        checks[std::string(name_of(check.kind))] = check;
    }
    return checks;
}

} // namespace fuselab::bench
