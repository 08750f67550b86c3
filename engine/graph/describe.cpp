#include "engine/graph/describe.hpp"

#include "engine/graph/access.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string_view>

namespace fuselab::engine {
namespace {

std::string name_of(Function function) {
    switch (function) {
    case Function::add:
        return "add";
    case Function::mul:
        return "mul";
    case Function::silu:
        return "silu";
    case Function::gelu:
        return "gelu";
    case Function::softplus:
        return "softplus";
    case Function::sqr:
        return "sqr";
    case Function::scale:
        return "scale";
    case Function::clamp:
        return "clamp";
    case Function::sigmoid:
        return "sigmoid";
    }
    return "unknown";
}

/// `name`, then in braces those parts that are not empty.
std::string titled(std::string_view name, std::vector<std::string> parts) {
    std::erase(parts, "");
    return parts.empty() ? std::string(name) : fmt::format("{}{{{}}}", name, fmt::join(parts, ", "));
}

const char* head_norms(const Projections& projections) {
    return projections.query_norm || projections.key_norm ? "head norms" : "";
}

const char* mixing_of(const Projections& projections) {
    return projections.key_mixing > 1 || projections.value_mixing > 1 ? "hadamard" : "";
}

struct Title {
    std::string operator()(const Embed&) const { return "Embed"; }
    std::string operator()(const Convert&) const { return "Convert"; }
    std::string operator()(const Route&) const { return "Route"; }
    std::string operator()(const Rope&) const { return "Rope"; }
    std::string operator()(const Store&) const { return "Store"; }
    std::string operator()(const Copy&) const { return "Copy"; }
    std::string operator()(const ArgMax&) const { return "ArgMax"; }
    std::string operator()(const Convolve&) const { return "Convolve"; }

    std::string operator()(const Hadamard& op) const {
        return titled("Hadamard", {op.norm ? "norm" : "", op.mixing.signs ? "signs" : ""});
    }

    std::string operator()(const Experts& op) const {
        return titled("Experts",
                      {op.norm ? "norm" : "", op.shared ? "shared" : "", op.addend ? "addend" : ""});
    }

    std::string operator()(const DeltaNet& op) const {
        return titled("DeltaNet", {op.convolution ? "convolution" : "", op.gates ? "gates" : "",
                                   op.gated_norm ? "gated norm" : ""});
    }

    std::string operator()(const RmsNorm& op) const {
        return titled("RmsNorm", {op.add ? "add" : "", op.norm.weight ? "weight" : ""});
    }

    std::string operator()(const Elementwise& op) const {
        std::vector<std::string> functions(op.steps.size());
        std::ranges::transform(op.steps, functions.begin(),
                               [](const Step& step) { return name_of(step.function); });
        return titled("Elementwise", functions);
    }

    std::string operator()(const MatMul& op) const {
        std::vector<std::string> parts = {op.norm ? "norm" : "", op.mixing ? "hadamard" : "",
                                          op.experts ? "experts" : ""};
        if (const auto* products = std::get_if<std::vector<Product>>(&op.products)) {
            const bool adds = std::ranges::any_of(*products, [](const Product& p) { return !!p.addend; });
            parts.push_back(products->size() > 1 ? fmt::format("{} products", products->size()) : "");
            parts.emplace_back(adds ? "addend" : "");
        } else {
            parts.emplace_back("gated");
        }
        return titled("MatMul", parts);
    }

    std::string operator()(const SumRows& op) const {
        return titled("SumRows",
                      {op.weights ? "weights" : "", op.shared ? "shared" : "", op.addend ? "addend" : ""});
    }

    std::string operator()(const RopeStore& op) const {
        return titled("RopeStore", {head_norms(op.projections), mixing_of(op.projections)});
    }

    std::string operator()(const Attention& op) const {
        std::vector<std::string> parts;
        if (const auto* projections = std::get_if<Projections>(&op.query)) {
            parts = {head_norms(*projections), "rope", mixing_of(*projections), "store"};
        }
        parts.emplace_back(op.output_mixing > 1 ? "output hadamard" : "");
        parts.emplace_back(op.gate ? "gate" : "");
        return titled("Attention", parts);
    }

    std::string operator()(const AllReduce& op) const {
        return titled("AllReduce", {op.addend ? "addend" : ""});
    }
};

std::string shapes_of(const Graph& graph, const std::vector<TensorId>& ids) {
    std::vector<std::string> shapes(ids.size());
    std::ranges::transform(ids, shapes.begin(), [&](TensorId id) { return shape_of(graph[id]); });
    return fmt::format("{}", fmt::join(shapes, ", "));
}

} // namespace

std::string shape_of(const Tensor& tensor) {
    const std::string stack = tensor.matrices > 1 ? fmt::format(" x {}", tensor.matrices) : "";
    return fmt::format("{}[{} x {}{}]", name_of(tensor.type), tensor.width, tensor.rows, stack);
}

std::string title_of(const Op& op) {
    return std::visit(Title{}, op);
}

std::string describe(const Graph& graph, const Op& op) {
    const Access access = access_of(op);
    return fmt::format("{} of {} -> {}", title_of(op), shapes_of(graph, access.reads),
                       shapes_of(graph, access.writes));
}

} // namespace fuselab::engine
