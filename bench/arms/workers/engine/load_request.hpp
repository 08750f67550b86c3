// Turns the settings of the worker protocol's `load` into the engine's own.
#pragma once

#include "bench/core/speculation.hpp"
#include "engine/runtime/session.hpp"

#include <nlohmann/json_fwd.hpp>

#include <optional>
#include <string>

namespace fuselab::bench {

/// What tells one engine arm from another.
struct EngineSwitches {
    std::string fusions = "default";
    bool graphs = true;
    bool dependent_launch = true;
};

struct LoadRequest {
    std::string model;
    engine::Settings settings;
    engine::HardwareRequest hardware;
    std::int64_t batch = 1; // the most tokens in one call
    std::optional<MtpSpeculation> mtp;
};

/// Throws an unsupported Error for a setting that the engine cannot honour.
LoadRequest read_load_request(const nlohmann::json& request, const EngineSwitches& switches);

} // namespace fuselab::bench
