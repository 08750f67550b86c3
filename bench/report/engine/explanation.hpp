// An explanation of the engine's plan, for people and as JSON.
#pragma once

#include "bench/report/document.hpp"
#include "engine/explain/explanation.hpp"

#include <nlohmann/json_fwd.hpp>

#include <string>

namespace fuselab::bench {

struct ExplainedModel {
    std::string model; // as typed
    const engine::Explanation& explanation;
    const engine::Hardware& hardware;
    bool logical_devices = false;
    std::int64_t layer = 0; // the one that is listed and drawn
    std::int64_t depth = 0;
    std::int64_t context = 0;
};

Document explanation_document(const ExplainedModel& explained);

nlohmann::ordered_json explanation_json(const ExplainedModel& explained);

} // namespace fuselab::bench
