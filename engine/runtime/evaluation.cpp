#include "engine/runtime/evaluation.hpp"

#include "engine/base/error.hpp"
#include "engine/fusion/fuse.hpp"
#include "engine/graph/describe.hpp"
#include "engine/plan/verifier.hpp"

#include <fmt/format.h>

#include <utility>

namespace fuselab::engine {

Evaluation plan_evaluation(const Model& model, Batch batch, std::string_view fusions,
                           const Backend& backend) {
    Forward forward = build_forward(model, batch, backend);
    Graph graph = fuse(std::move(forward.graph), select_passes(fusions), backend).graph;
    for (const Node& node : graph.nodes) {
        if (const auto objection = backend.objection(graph, node.op)) {
            throw Error(ErrorKind::unsupported,
                        fmt::format("the model needs {}, which {} cannot run: {}", describe(graph, node.op),
                                    backend.devices()[node.device].description, *objection),
                        "--device chooses another device");
        }
    }
    verify_states(graph, stack_of(model, batch.stage).states);
    MemoryPlan memory = plan_memory(graph, backend);
    return {std::move(graph), std::move(forward.ports), std::move(memory)};
}

} // namespace fuselab::engine
