// From a model and the shape of a batch to a fused graph and its memory plan. Nothing here touches a device.
#pragma once

#include "engine/fusion/selection.hpp"
#include "engine/models/forward.hpp"
#include "engine/plan/memory_plan.hpp"

#include <string_view>

namespace fuselab::engine {

struct Evaluation {
    Graph graph;
    Ports ports;
    MemoryPlan memory;
};

/// Throws an unsupported Error if the back end objects to an operation that the model cannot do without.
Evaluation plan_evaluation(const Model& model, Batch batch, std::string_view fusions, const Backend& backend);

} // namespace fuselab::engine
