#include "engine/explain/explanation.hpp"

#include "engine/graph/access.hpp"

#include <fmt/format.h>

namespace fuselab::engine {

Explanation explain(const Model& model, const Settings& settings, Hardware& hardware, Batch batch,
                    std::int64_t position) {
    Backend& backend = *hardware.backend;
    const Evaluation unfused = plan_evaluation(model, batch, "none", backend);
    const Evaluation fused = plan_evaluation(model, batch, settings.fusions, backend);
    Explanation explanation{.sizes = model.sizes,
                            .batch = batch,
                            .passes = count_fusions(unfused.graph, select_passes(settings.fusions), backend),
                            .unfused = {unfused.graph, traffic_of(unfused.graph, position)},
                            .fused = {fused.graph, traffic_of(fused.graph, position)},
                            .footprint =
                                widened(footprint_of(model.residents.graph(), backend), fused.memory)};
    for (const Batch usual : usual_batches(settings)) {
        explanation.footprint =
            widened(explanation.footprint, plan_evaluation(model, usual, settings.fusions, backend).memory);
    }

    const auto launches_of = [&](DeviceMemory& memory, const Evaluation& evaluation) {
        memory.grow_to(widened(memory.footprint(), evaluation.memory));
        return backend.compile(evaluation.graph, memory.addresses_for(evaluation))->launches();
    };
    try {
        DeviceMemory memory(hardware, model.residents.graph(), explanation.footprint);
        explanation.fused.launches = launches_of(memory, fused);
        explanation.unfused.launches = launches_of(memory, unfused);
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::out_of_memory) {
            throw;
        }
        if (!explanation.fused.launches) {
            explanation.misfit = error.what();
        }
    }
    return explanation;
}

std::vector<const Node*> nodes_of_layer(const Graph& graph, std::int64_t layer) {
    const std::string prefix = fmt::format("blk.{}.", layer);
    std::vector<const Node*> nodes;
    for (const Node& node : graph.nodes) {
        if (graph[access_of(node.op).writes.front()].name.starts_with(prefix)) {
            nodes.push_back(&node);
        }
    }
    return nodes;
}

} // namespace fuselab::engine
