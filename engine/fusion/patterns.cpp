#include "engine/fusion/patterns.hpp"

#include <algorithm>

namespace fuselab::engine {

std::vector<Binary> binary_at(const Dataflow& flow, NodeId node, Function function) {
    const auto op = flow.at<Elementwise>(node);
    if (!op || op->steps.size() != 1 || op->steps.front().function != function) {
        return {};
    }
    const TensorId operand = *op->steps.front().operand;
    std::vector<Binary> ways = {{node, op->input, operand, op->output}};
    if (same_shape(flow[op->input], flow[operand])) {
        ways.push_back({node, operand, op->input, op->output});
    }
    return ways;
}

std::vector<Binary> binary_giving(const Dataflow& flow, TensorId result, Function function) {
    const std::optional<NodeId> node = flow.writer_of(result);
    return node ? binary_at(flow, *node, function) : std::vector<Binary>{};
}

std::optional<Binary> add_after(const Dataflow& flow, TensorId value) {
    for (const NodeId user : flow.users(value)) {
        for (const Binary& add : binary_at(flow, user, Function::add)) {
            if (add.one == value) {
                return add;
            }
        }
    }
    return std::nullopt;
}

Found<Elementwise> unary_giving(const Dataflow& flow, TensorId result, Function function) {
    const auto op = flow.writer<Elementwise>(result);
    return op && op->steps.size() == 1 && op->steps.front().function == function ? op : Found<Elementwise>{};
}

std::vector<Gated> gated_at(const Dataflow& flow, NodeId mul, Function function) {
    std::vector<Gated> ways;
    for (const Binary& product : binary_at(flow, mul, Function::mul)) {
        if (const auto gate = unary_giving(flow, product.other, function)) {
            ways.push_back({product.one, gate->input, product.output, {gate.node, mul}});
        }
    }
    return ways;
}

std::optional<SharedTerm> shared_term_after(const Dataflow& flow, TensorId sum) {
    const std::optional<Binary> add = add_after(flow, sum);
    const std::optional<NodeId> mul = add ? flow.writer_of(add->other) : std::nullopt;
    for (const Gated& term : mul ? gated_at(flow, *mul, Function::sigmoid) : std::vector<Gated>{}) {
        if (flow[term.gate].width == 1) {
            return SharedTerm{{term.value, term.gate}, add->output, {term.nodes.front(), *mul, add->node}};
        }
    }
    return std::nullopt;
}

std::optional<WeightedNorm> weighted_norm_ending_at(const Dataflow& flow, NodeId mul) {
    for (const Binary& product : binary_at(flow, mul, Function::mul)) {
        const auto norm = flow.writer<RmsNorm>(product.one);
        if (norm && !norm->norm.weight && norm->output == product.one) {
            RmsNorm fused = *norm;
            fused.norm.weight = product.other;
            fused.output = product.output;
            return WeightedNorm{norm.node, mul, fused};
        }
    }
    return std::nullopt;
}

std::optional<Prologue> norm_giving(const Dataflow& flow, TensorId result, std::int64_t span) {
    const auto prologue = [span](const RmsNorm& op, const std::vector<NodeId>& nodes) {
        return op.span == span && !op.add ? std::optional(Prologue{op.input, op.norm, nodes}) : std::nullopt;
    };
    if (const auto norm = flow.writer<RmsNorm>(result)) {
        return prologue(*norm, {norm.node});
    }
    const auto mul = flow.writer<Elementwise>(result);
    const auto weighted = mul ? weighted_norm_ending_at(flow, mul.node) : std::nullopt;
    return weighted ? prologue(weighted->fused, {weighted->norm, weighted->mul}) : std::nullopt;
}

Found<Hadamard> plain_hadamard_giving(const Dataflow& flow, TensorId result) {
    const auto op = flow.writer<Hadamard>(result);
    return op && !op->norm && !op->mixing.signs ? op : Found<Hadamard>{};
}

SignedHadamard with_signs(const Dataflow& flow, Found<Hadamard> transform) {
    SignedHadamard match{*transform, {transform.node}};
    const std::int64_t width = flow[transform->input].width;
    // A norm's weight would pass for signs, and keep the norm from being fused.
    if (transform->norm || transform->mixing.signs || norm_giving(flow, transform->input, width)) {
        return match;
    }
    for (const Binary& mul : binary_giving(flow, transform->input, Function::mul)) {
        if (flow[mul.other].role == Role::weight && flow[mul.other].width == width) {
            match.fused.input = mul.one;
            match.fused.mixing.signs = mul.other;
            match.nodes.push_back(mul.node);
            break;
        }
    }
    return match;
}

std::optional<TensorId> lone_matrix(Found<MatMul> op) {
    const auto* products =
        op && !op->norm && !op->mixing ? std::get_if<std::vector<Product>>(&op->products) : nullptr;
    if (products == nullptr || products->size() != 1 || products->front().addend) {
        return std::nullopt;
    }
    return products->front().weights;
}

std::optional<GatedPair> gated_pair_ending_at(const Dataflow& flow, NodeId mul) {
    for (const Gated& gated : gated_at(flow, mul, Function::silu)) {
        const auto gate = flow.writer<MatMul>(gated.gate);
        const auto up = flow.writer<MatMul>(gated.value);
        if (lone_matrix(gate) && lone_matrix(up) && activation_of(flow, *gate) == activation_of(flow, *up) &&
            gate->experts == up->experts) {
            return GatedPair{gate, up, gated.output, {gate.node, up.node, gated.nodes.front(), mul}};
        }
    }
    return std::nullopt;
}

TensorId activation_of(const Dataflow& flow, const MatMul& product) {
    const auto convert = flow.writer<Convert>(product.input);
    return convert ? convert->input : product.input;
}

std::vector<Found<MatMul>> products_of(const Dataflow& flow, TensorId activation) {
    std::vector<NodeId> candidates = flow.users(activation);
    for (const NodeId user : flow.users(activation)) {
        if (const auto convert = flow.at<Convert>(user)) {
            const std::vector<NodeId>& readers = flow.users(convert->output);
            candidates.insert(candidates.end(), readers.begin(), readers.end());
        }
    }
    std::ranges::sort(candidates);
    candidates.erase(std::unique(candidates.begin(), candidates.end()), candidates.end());

    std::vector<Found<MatMul>> products;
    for (const NodeId node : candidates) {
        const auto product = flow.at<MatMul>(node);
        if (product && activation_of(flow, *product) == activation) {
            products.push_back(product);
        }
    }
    return products;
}

void remove_idle_converts(const Dataflow& flow, Rewrite& rewrite) {
    const std::vector<NodeId> inside = rewrite.nodes();
    const auto still_read = [&](TensorId operand) {
        return std::ranges::any_of(rewrite.replaced, [operand](const Replacement& replacement) {
            const auto* product = std::get_if<MatMul>(&replacement.op);
            return product != nullptr && product->input == operand;
        });
    };
    for (const NodeId node : inside) {
        const auto product = flow.at<MatMul>(node);
        const auto convert = product ? flow.writer<Convert>(product->input) : Found<Convert>{};
        if (convert && !still_read(convert->output) &&
            std::ranges::includes(inside, flow.users(convert->output))) {
            rewrite.removed.push_back(convert.node);
        }
    }
}

} // namespace fuselab::engine
