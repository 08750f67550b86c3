#include "engine/graph/builder.hpp"

#include "engine/graph/access.hpp"
#include "engine/graph/validate.hpp"

#include <algorithm>
#include <utility>

namespace fuselab::engine {
namespace {

void drop_unneeded_nodes(Graph& graph) {
    std::vector<bool> needed(graph.tensors.size());
    const auto is_needed = [&](TensorId id) {
        return needed[index_of(id)] || graph[id].role != Role::scratch;
    };
    std::vector<Node> kept;
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
        const Access access = access_of(node->op);
        if (std::ranges::any_of(access.writes, is_needed)) {
            for (const TensorId id : access.reads) {
                needed[index_of(graph.owner(id))] = true;
            }
            kept.push_back(std::move(*node));
        }
    }
    std::reverse(kept.begin(), kept.end());
    graph.nodes = std::move(kept);
}

} // namespace

Builder::Builder(OperandType operand_type, Graph start)
    : operand_type_(std::move(operand_type)), graph_(std::move(start)) {}

void Builder::enter(std::string scope) {
    scope_ = std::move(scope) + ".";
}

TensorId Builder::declare(Tensor tensor) {
    return graph_.add(std::move(tensor));
}

TensorId Builder::input(std::int64_t width, std::int64_t rows, DataType type, int device) {
    const TensorId id = result("input", width, rows, device, type);
    graph_.tensors.back().role = Role::input;
    return id;
}

TensorId Builder::view(TensorId source, std::int64_t first_row, std::int64_t rows, std::int64_t row_step) {
    Tensor tensor = graph_[source];
    const View outer = tensor.view.value_or(View{.source = source});
    tensor.view = View{outer.source, outer.first_row + first_row * outer.row_step, row_step * outer.row_step};
    tensor.role = Role::view;
    tensor.rows = rows;
    return declare(std::move(tensor));
}

TensorId Builder::output(TensorId result) {
    graph_.tensors[index_of(result)].role = Role::output;
    return result;
}

TensorId Builder::embed(TensorId table, TensorId tokens) {
    const TensorId rows = result("embedding", graph_[table].width, graph_[tokens].rows, graph_[table].device);
    append(Embed{table, tokens, rows});
    return rows;
}

TensorId Builder::rms_norm(TensorId x, float epsilon, std::optional<std::int64_t> span) {
    const TensorId y = result_like("norm", x);
    append(RmsNorm{.input = x, .span = span.value_or(graph_[x].width), .norm = {epsilon}, .output = y});
    return y;
}

TensorId Builder::apply(TensorId x, const Step& step) {
    const TensorId y = result_like(step.function == Function::add ? "sum" : "values", x);
    append(Elementwise{x, {step}, y});
    return y;
}

TensorId Builder::hadamard(TensorId x, std::int64_t span) {
    const TensorId y = result_like("mixed", x);
    append(Hadamard{x, {span}, y});
    return y;
}

TensorId Builder::arg_max(TensorId x) {
    const TensorId y = result("best", 1, graph_[x].rows, graph_[x].device, DataType::i32);
    append(ArgMax{x, y});
    return y;
}

TensorId Builder::matmul(TensorId weights, TensorId x, std::optional<TensorId> experts) {
    const int device = graph_[x].device;
    const DataType type = operand_type_(graph_[weights], graph_[experts.value_or(x)].rows);
    TensorId operand = x;
    if (type != DataType::f32) {
        operand = result("operand", graph_[x].width, graph_[x].rows, device, type);
        append(Convert{x, operand});
    }
    const std::int64_t rows = experts ? graph_[*experts].values() : graph_[x].rows;
    const TensorId y = result("product", graph_[weights].rows, rows, device);
    append(MatMul{.input = operand,
                  .experts = experts,
                  .products = std::vector{Product{.weights = weights, .output = y}}});
    return y;
}

Routing Builder::route(TensorId logits, std::int64_t chosen, bool renormalise) {
    const std::int64_t tokens = graph_[logits].rows;
    const int device = graph_[logits].device;
    const Routing routing{result("experts", chosen, tokens, device, DataType::i32),
                          result("expert_weights", 1, chosen * tokens, device)};
    append(Route{logits, renormalise, routing.experts, routing.weights});
    return routing;
}

TensorId Builder::sum_rows(TensorId x, std::int64_t rows_in_each) {
    const TensorId y = result("row_sum", graph_[x].width, graph_[x].rows / rows_in_each, graph_[x].device);
    append(SumRows{.input = x, .output = y});
    return y;
}

TensorId Builder::rope(TensorId x, const Rotation& rotation) {
    const TensorId y = result_like("rotated", x);
    append(Rope{x, rotation, y});
    return y;
}

void Builder::store(TensorId x, TensorId position, TensorId cache) {
    append(Store{x, position, cache});
}

TensorId Builder::attention(TensorId query, KvCache cache, TensorId position, std::int64_t head_width,
                            float scale) {
    const TensorId y = result_like("attended", query);
    append(Attention{query, cache, position, head_width, scale, y});
    return y;
}

TensorId Builder::convolve(TensorId x, const Convolution& convolution) {
    const TensorId y = result_like("convolved", x);
    append(Convolve{x, convolution, y});
    return y;
}

TensorId Builder::delta_net(DeltaNet op) {
    const Tensor decay = graph_[op.decay];
    op.output = result("recalled", decay.width * op.head_width, decay.rows, decay.device);
    append(op);
    return op.output;
}

TensorId Builder::copy(TensorId x, int device) {
    if (graph_[x].device == device) {
        return x;
    }
    const TensorId y = result("copy", graph_[x].width, graph_[x].rows, device, graph_[x].type);
    append(Copy{x, y});
    return y;
}

TensorId Builder::all_reduce(const std::vector<TensorId>& parts, int device) {
    AllReduce op;
    for (const TensorId part : parts) {
        op.parts.push_back(copy(part, device));
    }
    op.output = result_like("reduced", op.parts.front());
    append(op);
    return op.output;
}

TensorId Builder::result(std::string_view name, std::int64_t width, std::int64_t rows, int device,
                         DataType type) {
    return declare(
        {.name = scope_ + std::string(name), .type = type, .width = width, .rows = rows, .device = device});
}

TensorId Builder::result_like(std::string_view name, TensorId model) {
    return result(name, graph_[model].width, graph_[model].rows, graph_[model].device);
}

void Builder::append(Op op) {
    const int device = graph_[access_of(op).writes.front()].device;
    graph_.nodes.push_back({std::move(op), device});
}

Graph Builder::finish() {
    drop_unneeded_nodes(graph_);
    validate(graph_);
    return std::move(graph_);
}

} // namespace fuselab::engine
