#include "tests/engine/harness/loaded.hpp"

#include "engine/base/error.hpp"
#include "engine/graph/describe.hpp"
#include "engine/plan/verifier.hpp"
#include "engine/runtime/footprint.hpp"
#include "tests/engine/harness/reference.hpp"

namespace fuselab::engine {
namespace {

bool is_resident(const Tensor& tensor) {
    return tensor.role == Role::weight || tensor.role == Role::state;
}

} // namespace

std::optional<std::string> objection_to(const Graph& graph, const Backend& backend) {
    for (const Node& node : graph.nodes) {
        if (const auto objection = backend.objection(graph, node.op)) {
            return "the back end objects to " + describe(graph, node.op) + ": " + *objection;
        }
    }
    return std::nullopt;
}

Loaded::Loaded(Backend& backend, const Graph& graph, const Data& data) : graph_(graph) {
    if (const auto objection = objection_to(graph, backend)) {
        throw Error(ErrorKind::unsupported, *objection);
    }
    const MemoryPlan plan = plan_memory(graph, backend);
    std::vector<std::size_t> resident_bytes(plan.arena_bytes.size());
    for (const Tensor& tensor : graph.tensors) {
        resident_bytes[tensor.device] += is_resident(tensor) ? aligned(backend.stored_bytes(tensor)) : 0;
    }
    std::vector<std::byte*> arenas;
    std::vector<std::byte*> next;
    for (int device = 0; device < std::ssize(resident_bytes); ++device) {
        arenas.push_back(allocate(backend, device, plan.arena_bytes[device]));
        next.push_back(allocate(backend, device, resident_bytes[device]));
        addresses_.workspaces.push_back(allocate(backend, device, plan.workspace_bytes[device]));
    }
    std::vector<Upload> uploads;
    for (const Tensor& tensor : graph.tensors) {
        const auto id = static_cast<TensorId>(addresses_.tensors.size());
        addresses_.tensors.push_back(is_resident(tensor) ? next[tensor.device] : nullptr);
        next[tensor.device] += is_resident(tensor) ? aligned(backend.stored_bytes(tensor)) : 0;
        if (tensor.role == Role::weight) {
            const std::size_t row_bytes = bytes_of(tensor.type, tensor.width);
            uploads.push_back(
                {tensor, data.at(id).data(), row_bytes, row_bytes * tensor.rows, addresses_[id]});
        }
    }
    backend.upload(uploads);
    addresses_ = bind_addresses(graph, plan, arenas, addresses_);
    verify_addresses(graph, addresses_, backend);
    program_ = backend.compile(graph, addresses_);
}

std::byte* Loaded::allocate(Backend& backend, int device, std::size_t bytes) {
    return bytes == 0 ? nullptr : buffers_.emplace_back(backend.allocate(device, bytes)).get();
}

Outputs Loaded::run(const Data& data) {
    for (const auto& [id, bytes] : data) {
        if (graph_[id].role == Role::input) {
            std::memcpy(program_->input(id).data(), bytes.data(), bytes.size());
        }
    }
    program_->run();
    Outputs outputs;
    for (std::size_t i = 0; i < graph_.tensors.size(); ++i) {
        if (const auto id = static_cast<TensorId>(i); graph_[id].role == Role::output) {
            outputs[id] = values_of(graph_[id].type, program_->output(id));
        }
    }
    return outputs;
}

} // namespace fuselab::engine
