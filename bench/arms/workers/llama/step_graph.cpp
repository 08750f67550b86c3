#include "bench/arms/workers/llama/step_graph.hpp"

#include <nlohmann/json.hpp>

#include <chrono>
#include <unordered_map>

namespace fuselab::bench::llama {
namespace {

/// Newer builds keep every branch of a model in one graph, and flag the nodes of the chosen one.
template <class Flag = ggml_tensor_flag>
bool is_idle(const ggml_tensor& node) {
    if constexpr (requires { Flag::GGML_TENSOR_FLAG_COMPUTE; }) {
        return (node.flags & Flag::GGML_TENSOR_FLAG_COMPUTE) == 0;
    }
    return false;
}

class GraphWatcher {
public:
    /// Never asks for a node's values, so each split still reaches its back end whole, and fuses as ever.
    static bool see(ggml_tensor* node, bool /*is_asking*/, void* watcher) {
        if (auto& self = *static_cast<GraphWatcher*>(watcher); self.is_on) {
            self.add(*node, /*is_leaf=*/false);
        }
        return false;
    }

    bool is_on = false;
    nlohmann::json records = nlohmann::json::array();

private:
    std::size_t add(const ggml_tensor& tensor, bool is_leaf) {
        std::vector<std::size_t> sources;
        std::vector<int> slots;
        for (int slot = 0; slot < GGML_MAX_SRC && !is_leaf; ++slot) {
            if (const ggml_tensor* source = tensor.src[slot]; source != nullptr && source != &tensor) {
                sources.push_back(ids_.contains(source) ? ids_[source] : add(*source, /*is_leaf=*/true));
                slots.push_back(slot);
            }
        }
        std::vector<std::int32_t> parameters(std::begin(tensor.op_params), std::end(tensor.op_params));
        while (!parameters.empty() && parameters.back() == 0) {
            parameters.pop_back();
        }
        ggml_backend_buffer_t buffer = tensor.buffer;
        const std::size_t id = ids_[&tensor] = records.size();
        records.push_back(
            {{is_leaf ? "leaf" : "node", id},
             {"op", ggml_op_desc(&tensor)},
             {"ggml_op", ggml_op_name(tensor.op)},
             {"params", parameters},
             {"name", tensor.name},
             {"type", ggml_type_name(tensor.type)},
             {"ne", tensor.ne},
             {"nb", tensor.nb},
             {"data", reinterpret_cast<std::uintptr_t>(tensor.data)},
             {"bytes", ggml_nbytes(&tensor)},
             {"buffer", buffer != nullptr ? ggml_backend_buffer_name(buffer) : ""},
             {"src", sources},
             {"slots", slots},
             {"output", (tensor.flags & GGML_TENSOR_FLAG_OUTPUT) != 0},
             {"idle", !is_leaf && is_idle(tensor)},
             {"borrowed", tensor.view_src != nullptr},
             {"weight", is_leaf && buffer != nullptr &&
                            ggml_backend_buffer_get_usage(buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS}});
        return id;
    }

    std::unordered_map<const ggml_tensor*, std::size_t> ids_;
};

} // namespace

nlohmann::json step_graph(Model& model, int tokens, int position, int positions) {
    GraphWatcher watcher;
    Context context = model.watched_context(positions, GraphWatcher::see, &watcher);
    // The warm-up ends where the step begins if it can, since a recurrent state cannot be rewound.
    context.time({.prompt = tokens, .position = position >= tokens ? position - tokens : position});
    context.time({.position = position});
    watcher.is_on = true;
    const std::int64_t start_ns = monotonic_ns();
    context.time({.prompt = tokens, .position = position});
    return {{"start_ns", start_ns}, {"end_ns", monotonic_ns()}, {"tensors", std::move(watcher.records)}};
}

std::int64_t monotonic_ns() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

} // namespace fuselab::bench::llama
