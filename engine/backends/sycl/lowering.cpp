#include "engine/backends/sycl/lowering.hpp"

#include "engine/base/error.hpp"
#include "engine/graph/describe.hpp"
#include "engine/graph/products.hpp"

#include <fmt/core.h>

namespace fuselab::engine::oneapi {
namespace {

const char* kernel_for(Function function) {
    switch (function) {
    case Function::add:
        return "add_f32";
    case Function::mul:
        return "mul_f32";
    case Function::silu:
        return "silu_f32";
    default:
        return "unary_f32";
    }
}

struct Lowering {
    const Graph& graph;
    const Addresses& addresses;

    /// Null for no tensor.
    template <class Value = float>
    [[nodiscard]] Value* at(std::optional<TensorId> id) const {
        return id ? reinterpret_cast<Value*>(addresses[*id]) : nullptr;
    }

    [[nodiscard]] Matrix matrix(TensorId id) const {
        return {addresses[id], graph[id].type, graph[id].width, graph[id].rows};
    }

    [[nodiscard]] StridedRows rows(TensorId id) const {
        return {at(id), graph[id].width, graph[id].rows == 1 ? 0 : graph[id].row_stride()};
    }

    [[nodiscard]] Snapshots snapshots(const Recurrence& recurrence) const {
        return {at(recurrence.state), graph[recurrence.state].width, at<std::int32_t>(recurrence.slots),
                graph[recurrence.slots].width - 1};
    }

    Launch operator()(const Embed& op) const {
        return {fmt::format("get_rows<{}>", name_of(graph[op.table].type)),
                GetRows{matrix(op.table), at<std::int32_t>(op.tokens), graph[op.tokens].rows, at(op.output)}};
    }

    Launch operator()(const RmsNorm& op) const {
        return {op.add ? "add_rms_norm_f32" : fmt::format("rms_norm_f32<{}>", op.norm.weight.has_value()),
                Normalise{.input = at(op.input),
                          .addend = op.add ? at(op.add->addend) : nullptr,
                          .sum = op.add ? at(op.add->sum) : nullptr,
                          .weight = at(op.norm.weight),
                          .epsilon = op.norm.epsilon,
                          .span = op.span,
                          .spans = graph[op.input].values() / op.span,
                          .output = at(op.output)}};
    }

    Launch operator()(const Elementwise& op) const {
        const Step& step = op.steps.front();
        return {kernel_for(step.function),
                ApplyFunction{.function = step.function,
                              .input = rows(op.input),
                              .operand = step.operand ? rows(*step.operand) : StridedRows{},
                              .a = step.a,
                              .b = step.b,
                              .rows = graph[op.input].rows,
                              .output = at(op.output)}};
    }

    Launch operator()(const Convert& op) const {
        const std::int64_t blocks = graph[op.input].values() / layout_of(DataType::q8_1).block_values;
        return {"quantize_q8_1", Quantize{at(op.input), blocks, at<Activation>(op.output)}};
    }

    Launch operator()(const MatMul& op) const {
        const auto* gated = std::get_if<GatedProduct>(&op.products);
        const Product product = products_of(op).front();
        const Tensor& weights = graph[product.weights];
        const std::int64_t tokens = graph[product.output].rows;
        const Choice choice{at<std::int32_t>(op.experts), tokens / graph[op.input].rows};
        if (weights.type == DataType::f32) {
            return {"mul_mat_vec_f", MultiplyFloats{at(product.weights), weights.width, weights.rows,
                                                    at(op.input), tokens, at(product.output), choice}};
        }
        const Multiply multiply{.weights = matrix(product.weights),
                                .up = gated != nullptr ? addresses[gated->up] : nullptr,
                                .input = at<Activation>(op.input),
                                .tokens = tokens,
                                .output = at(product.output),
                                .choice = choice};
        return {fmt::format("{}<{}, {}>", multiply.by_vectors() ? "mul_mat_vec_q" : "mul_mat_q",
                            name_of(weights.type), gated != nullptr ? "glu" : "plain"),
                multiply};
    }

    Launch operator()(const Route& op) const {
        return {"route_experts", ChooseLargest{at(op.logits), graph[op.logits].width, graph[op.logits].rows,
                                               graph[op.experts].width, at<std::int32_t>(op.experts),
                                               at(op.weights), op.renormalise}};
    }

    Launch operator()(const ArgMax& op) const {
        return {"arg_max_f32", ChooseLargest{at(op.input), graph[op.input].width, graph[op.input].rows, 1,
                                             at<std::int32_t>(op.output)}};
    }

    Launch operator()(const SumRows& op) const {
        const Tensor& output = graph[op.output];
        return {"moe_reduce_f32", SumExperts{.input = at(op.input),
                                             .weights = at(op.weights),
                                             .shared = op.shared ? at(op.shared->values) : nullptr,
                                             .shared_logit = op.shared ? at(op.shared->logit) : nullptr,
                                             .addend = at(op.addend),
                                             .terms = graph[op.input].rows / output.rows,
                                             .width = output.width,
                                             .rows = output.rows,
                                             .output = at(op.output)}};
    }

    Launch operator()(const Convolve& op) const {
        const Convolution& convolution = op.convolution;
        return {"convolve_f32",
                ConvolveRows{at(op.input), at(convolution.taps), graph[convolution.taps].width,
                             graph[op.input].width, graph[op.input].rows, snapshots(convolution.history),
                             at(op.output)}};
    }

    Launch operator()(const DeltaNet& op) const {
        return {"gated_delta_net", DeltaRule{.input = at(op.input),
                                             .decay = at(op.decay),
                                             .strength = at(op.strength),
                                             .key_heads = op.key_heads,
                                             .heads = graph[op.decay].width,
                                             .sharing = op.sharing,
                                             .epsilon = op.epsilon,
                                             .tokens = graph[op.input].rows,
                                             .memory = snapshots(op.memory),
                                             .output = at(op.output)}};
    }

    Launch operator()(const Rope& op) const {
        const Rotation& rotation = op.rotation;
        return {"rope_f32", Rotate{.input = at(op.input),
                                   .position = at<std::int32_t>(rotation.position),
                                   .frequencies = at(rotation.frequencies),
                                   .pairs = graph[rotation.frequencies].width,
                                   .pairing = rotation.pairing,
                                   .magnitude = rotation.magnitude,
                                   .head_width = rotation.head_width,
                                   .heads = graph[op.input].width / rotation.head_width,
                                   .tokens = graph[op.input].rows,
                                   .output = at(op.output)}};
    }

    Launch operator()(const Store& op) const {
        const Tensor& input = graph[op.input];
        return {"store_kv", StoreRows{at(op.input), at<std::int32_t>(op.position), input.width, input.rows,
                                      addresses[op.cache]}};
    }

    Launch operator()(const Attention& op) const {
        const TensorId query = std::get<TensorId>(op.query);
        return {"flash_attention", Attend{.query = at(query),
                                          .keys = addresses[op.cache.keys],
                                          .values = addresses[op.cache.values],
                                          .position = at<std::int32_t>(op.position),
                                          .scale = op.scale,
                                          .head_width = op.head_width,
                                          .heads = graph[query].width / op.head_width,
                                          .kv_heads = graph[op.cache.keys].width / op.head_width,
                                          .tokens = graph[query].rows,
                                          .output = at(op.output)}};
    }

    Launch operator()(const AllReduce& op) const {
        SumParts sum{.values = graph[op.output].values(), .output = at(op.output)};
        for (const TensorId part : op.parts) {
            sum.parts.at(sum.count++) = at(part);
        }
        return {"allreduce_f32", sum};
    }

    Launch operator()(const auto& other) const {
        throw Error(ErrorKind::internal, "the SYCL back end was given " + title_of(other));
    }
};

} // namespace

Launch lower(const Graph& graph, const Addresses& addresses, const Op& op) {
    return std::visit(Lowering{graph, addresses}, op);
}

} // namespace fuselab::engine::oneapi
