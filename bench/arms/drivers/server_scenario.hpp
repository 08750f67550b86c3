// The settings that make a cell a served one: it runs through the arm's llama-server, or through an engine
// that drafts.
#pragma once

#include "bench/core/cell.hpp"

#include <optional>
#include <string>

namespace fuselab::bench {

struct ServerScenario {
    std::string speculation =
        "none";    // "ngram", "mtp:3", "draft:FILE", or one of the server's own --spec-type names
    int slots = 1; // requests that decode at once

    [[nodiscard]] bool speculates() const { return speculation != "none"; }
};

/// Empty for an ordinary cell.
inline std::optional<ServerScenario> server_scenario(const Settings& settings) {
    const std::optional<std::int64_t> slots = find(settings, setting::server_slots);
    if (!slots) {
        return std::nullopt;
    }
    return ServerScenario{find(settings, setting::speculation).value_or("none"), static_cast<int>(*slots)};
}

/// With no scenario, the settings of the ordinary cell.
inline Settings with_scenario(Settings settings, const std::optional<ServerScenario>& scenario) {
    settings.erase(setting::server_slots.key);
    settings.erase(setting::speculation.key);
    if (scenario) {
        settings[setting::server_slots.key] = std::int64_t{scenario->slots};
        settings[setting::speculation.key] = scenario->speculation;
    }
    return settings;
}

} // namespace fuselab::bench
