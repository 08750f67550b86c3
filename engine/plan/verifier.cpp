#include "engine/plan/verifier.hpp"

#include "engine/base/error.hpp"
#include "engine/graph/access.hpp"
#include "engine/graph/describe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>

namespace fuselab::engine {
namespace {

struct Extent {
    std::uintptr_t start = 0;
    std::uintptr_t end = 0;

    Extent(const std::byte* address, std::size_t bytes)
        : start(reinterpret_cast<std::uintptr_t>(address)), end(start + bytes) {}

    [[nodiscard]] bool meets(const Extent& other) const { return start < other.end && other.start < end; }
    bool operator==(const Extent&) const = default;
};

class Replay {
public:
    Replay(const Graph& graph, const Addresses& addresses, const Backend& backend)
        : graph_(graph), addresses_(addresses), backend_(backend), held_(backend.devices().size()) {}

    void start() {
        for (std::size_t i = 0; i < graph_.tensors.size(); ++i) {
            const Role role = graph_.tensors[i].role;
            const bool given = role == Role::weight || role == Role::state || role == Role::input;
            if (given && addresses_.tensors[i] != nullptr) {
                write(static_cast<TensorId>(i));
            }
        }
    }

    void run(const Node& node) {
        const Access access = access_of(node.op);
        if (const std::size_t bytes = backend_.workspace_bytes(graph_, node.op); bytes > 0) {
            overwrite(node.device, {addresses_.workspaces.at(node.device), bytes}, "the workspace");
        }
        for (const TensorId id : access.reads) {
            check_view(id);
            require_intact(graph_.owner(id));
        }
        for (const TensorId id : access.writes) {
            if (graph_[id].role != Role::state) {
                check_aliasing(access, id);
                write(id);
            }
        }
        for (const TensorId id : access.writes) {
            require_intact(id);
        }
    }

private:
    [[noreturn]] static void fail(const std::string& cause) { throw Error(ErrorKind::internal, cause); }

    [[nodiscard]] Extent extent_of(TensorId id) const {
        const Tensor& tensor = graph_[id];
        const bool resident = tensor.role == Role::weight || tensor.role == Role::state;
        return {addresses_[id], resident ? backend_.stored_bytes(tensor) : tensor.bytes()};
    }

    void check_view(TensorId id) const {
        const Tensor& tensor = graph_[id];
        if (tensor.view &&
            addresses_[id] != addresses_[tensor.view->source] +
                                  tensor.view->first_row * bytes_of(tensor.type, tensor.width)) {
            fail(fmt::format("the view of '{}' does not start at its first row", tensor.name));
        }
    }

    void check_aliasing(const Access& access, TensorId output) const {
        int roles = 0;
        for (const TensorId input : access.reads) {
            const Extent read = extent_of(graph_.owner(input));
            if (graph_[input].device != graph_[output].device || !read.meets(extent_of(output))) {
                continue;
            }
            const std::string pair = fmt::format("'{}' and '{}'", graph_[output].name, graph_[input].name);
            if (std::ranges::count(access.in_place, InPlace{output, input}) == 0 || ++roles > 1) {
                fail(pair + " may not share memory");
            }
            if (read != extent_of(output) || !same_shape(graph_[input], graph_[output])) {
                fail(pair + " overlap in part");
            }
        }
    }

    void require_intact(TensorId id) const {
        const auto& held = held_.at(graph_[id].device);
        const auto found = held.find(extent_of(id).start);
        if (found == held.end() || found->second != id) {
            fail(fmt::format("'{}' has been overwritten, or has no address", graph_[id].name));
        }
    }

    /// Forgets the scratch tensors that the extent meets; nothing else may be overwritten.
    void overwrite(int device, Extent extent, const std::string& writer) {
        auto& held = held_.at(device);
        auto next = held.lower_bound(extent.end);
        while (next != held.begin() && extent_of(std::prev(next)->second).meets(extent)) {
            const Tensor& lost = graph_[std::prev(next)->second];
            if (lost.role != Role::scratch) {
                fail(fmt::format("{} overwrites '{}', which must last", writer, lost.name));
            }
            next = held.erase(std::prev(next));
        }
    }

    void write(TensorId id) {
        const Tensor& tensor = graph_[id];
        const Extent extent = extent_of(id);
        if (extent.start == 0 || extent.start % tensor_alignment != 0) {
            fail(fmt::format("'{}' has no aligned address", tensor.name));
        }
        overwrite(tensor.device, extent, "'" + tensor.name + "'");
        held_[tensor.device].emplace(extent.start, id);
    }

    const Graph& graph_;
    const Addresses& addresses_;
    const Backend& backend_;
    std::vector<std::map<std::uintptr_t, TensorId>> held_; // by device, then by start; never overlapping
};

} // namespace

void verify_addresses(const Graph& graph, const Addresses& addresses, const Backend& backend) {
    Replay replay(graph, addresses, backend);
    replay.start();
    for (const Node& node : graph.nodes) {
        try {
            replay.run(node);
        } catch (const Error& error) {
            throw error.within("unsafe memory plan at " + describe(graph, node.op));
        }
    }
}

void verify_states(const Graph& graph, std::span<const TensorId> states) {
    const auto fail = [&](TensorId id, std::string_view fault) {
        throw Error(ErrorKind::internal, fmt::format("the state '{}' {}", graph[id].name, fault));
    };
    std::set<TensorId> stale(states.begin(), states.end());
    for (const Node& node : graph.nodes) {
        const Access access = access_of(node.op);
        for (const TensorId id : access.writes) {
            if (graph[id].role == Role::state && stale.erase(id) == 0) {
                fail(id, "is written twice, or by an evaluation that it is no part of");
            }
        }
        for (const TensorId id : access.reads) {
            if (stale.contains(graph.owner(id))) {
                fail(id, "is read before the new tokens are in it");
            }
        }
    }
    if (!stale.empty()) {
        fail(*stale.begin(), "is left behind: nothing writes it");
    }
}

void verify_slots(std::span<const std::int32_t> slots, std::int64_t rows) {
    for (auto slot = slots.begin(); slot != slots.end(); ++slot) {
        const std::int32_t least = slot == slots.begin() ? -1 : 0;
        if (*slot < least || *slot >= rows || std::find(slots.begin(), slot, *slot) != slot) {
            throw Error(ErrorKind::internal,
                        fmt::format("the slots {} are not different rows of a state of {}",
                                    fmt::join(slots, ", "), rows));
        }
    }
}

} // namespace fuselab::engine
