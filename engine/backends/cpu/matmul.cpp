// A matrix product in up to three phases: the input is normalised and quantized, rows are sorted by expert,
// and then all the matrices of a group are multiplied together.
#include "engine/backends/cpu/norm.hpp"
#include "engine/backends/cpu/product.hpp"
#include "engine/graph/products.hpp"

namespace fuselab::engine::cpu {
namespace {

bool has_quantized_weights(const Graph& graph, const MatMul& op) {
    return std::ranges::any_of(
        products_of(op), [&](const Product& product) { return is_quantized(graph[product.weights].type); });
}

/// The parts of the workspace, in order. One that is not needed has no bytes.
struct Workspace {
    Workspace(const Graph& graph, const MatMul& op) {
        const Tensor& input = graph[op.input];
        if (op.norm || op.mixing) {
            normalised_bytes = input.bytes();
        }
        if (input.type == DataType::f32 && has_quantized_weights(graph, op)) {
            quantized_bytes = bytes_of(DataType::q8_1, input.values());
        }
        if (op.experts) {
            expert_bytes = ExpertRows::bytes(graph[products_of(op).front().weights].matrices,
                                             graph[*op.experts].values());
        }
    }

    std::size_t normalised_bytes = 0;
    std::size_t quantized_bytes = 0;
    std::size_t expert_bytes = 0;
};

/// "mul_mat_vec_q<q4_k, q6_k, norm, add>": the types of the matrices, then what is fused.
std::string kernel_name(const Graph& graph, const MatMul& op, const Workspace& workspace) {
    const std::int64_t tokens = graph[op.experts.value_or(op.input)].rows;
    std::string name = tokens <= most_vector_tokens ? "mul_mat_vec" : "mul_mat";
    name += has_quantized_weights(graph, op) ? "_q<" : "_f<";
    for (const Product& product : products_of(op)) {
        name += name.back() == '<' ? "" : ", ";
        name += name_of(graph[product.weights].type);
    }
    const auto* group = std::get_if<std::vector<Product>>(&op.products);
    const auto adds = [](const Product& product) { return product.addend.has_value(); };
    name += op.experts ? ", experts" : "";
    name += op.norm ? ", norm" : "";
    name += op.mixing ? ", hadamard" : "";
    name += workspace.quantized_bytes > 0 ? ", quantize" : "";
    name += group == nullptr ? ", glu" : (std::ranges::any_of(*group, adds) ? ", add" : "");
    return name + ">";
}

class MatMulBuilder {
public:
    MatMulBuilder(const Site& site, const MatMul& op)
        : site_(site), op_(op), input_(site.graph[op.input]), workspace_(site.graph, op) {}

    Launch build() {
        prepare_input();
        if (op_.experts) {
            sort_by_expert();
        }
        multiply();
        return {kernel_name(site_.graph, op_, workspace_), std::move(phases_)};
    }

private:
    void prepare_input() {
        const Rows input = site_.rows(op_.input);
        const auto normalise = op_.norm || op_.mixing
                                   ? std::optional(RowPrologue(site_, op_.norm, op_.mixing, input.width))
                                   : std::nullopt;
        Rows floats = input;
        floats.first = normalise ? reinterpret_cast<float*>(site_.workspace) : input.first;
        std::byte* blocks =
            workspace_.quantized_bytes > 0 ? site_.workspace + workspace_.normalised_bytes : nullptr;
        const std::size_t stride = bytes_of(DataType::q8_1, input.width);
        float_operand_ = {reinterpret_cast<std::byte*>(floats.first), bytes_of(DataType::f32, input.width)};
        quantized_operand_ = {blocks != nullptr ? blocks : site_.addresses[op_.input], stride};
        if (!normalise && blocks == nullptr) {
            return;
        }
        const auto work = [=, quantize = site_.kernels.quantize](std::int64_t row, std::byte*) {
            if (normalise) {
                (*normalise)(input.span(row), floats[row]);
            }
            if (blocks != nullptr) {
                quantize(floats.span(row), reinterpret_cast<ActivationBlock*>(blocks + row * stride));
            }
        };
        phases_.push_back(each_row(input.count, input.width, work));
    }

    void sort_by_expert() {
        const ExpertRows rows(site_.workspace + workspace_.normalised_bytes + workspace_.quantized_bytes,
                              site_.graph[products_of(op_).front().weights].matrices,
                              site_.graph[*op_.experts].values());
        const auto* experts = site_.address<std::int32_t>(*op_.experts);
        phases_.push_back({1, [=](std::int64_t, std::byte*) { rows.sort(experts); }});
        expert_rows_ = rows;
    }

    [[nodiscard]] Factor factor(TensorId id) const {
        const Tensor& weights = site_.graph[id];
        return {MatrixLayout(site_.kernels, weights), site_.addresses[id],
                is_quantized(weights.type) ? quantized_operand_ : float_operand_};
    }

    [[nodiscard]] SlabbedProduct slabbed(const Product& product) const {
        const Rows output = site_.rows(product.output);
        return {.kernels = &site_.kernels,
                .factor = factor(product.weights),
                .experts = expert_rows_,
                .width = input_.width,
                .outputs_per_input = output.count / input_.rows,
                .addend = site_.rows(product.addend),
                .output = output,
                .batches = op_.experts ? std::min(site_.graph[product.weights].matrices, output.count) : 1};
    }

    [[nodiscard]] std::vector<SlabbedProduct> products() const {
        std::vector<SlabbedProduct> all;
        if (const auto* gated = std::get_if<GatedProduct>(&op_.products)) {
            all.push_back(slabbed({.weights = gated->up, .output = gated->output}));
            all.back().gate = factor(gated->gate);
        } else {
            for (const Product& product : std::get<std::vector<Product>>(op_.products)) {
                all.push_back(slabbed(product));
            }
        }
        return all;
    }

    void multiply() {
        std::vector<SlabbedProduct> all = products();
        std::size_t all_bytes = 0;
        for (const SlabbedProduct& product : all) {
            all_bytes += product.bytes_read();
        }
        // A prompt's experts come busiest first, so a run of them would be too large a share.
        const bool is_even = !op_.experts || all.front().output.count == all.front().batches;
        Phase phase{.items = 0, .in_runs = is_even && all.front().is_narrow()};
        for (SlabbedProduct& product : all) {
            product.cut(divide_up(site_.threads * product.bytes_read(), all_bytes));
            phase.items += product.items();
            phase.scratch_bytes = std::max(phase.scratch_bytes, product.scratch_bytes());
        }
        phase.work = [all = std::move(all)](std::int64_t item, std::byte* scratch) {
            auto product = all.begin();
            for (; item >= product->items(); ++product) {
                item -= product->items();
            }
            product->run(item, scratch);
        };
        phases_.push_back(std::move(phase));
    }

    const Site& site_;
    const MatMul& op_;
    const Tensor& input_;
    Workspace workspace_;
    Operand float_operand_;
    Operand quantized_operand_;
    std::optional<ExpertRows> expert_rows_;
    std::vector<Phase> phases_;
};

} // namespace

std::size_t workspace_bytes_of(const Graph& graph, const MatMul& op) {
    const Workspace workspace(graph, op);
    return workspace.normalised_bytes + workspace.quantized_bytes + workspace.expert_bytes;
}

Launch launch_of(const Site& site, const MatMul& op) {
    return MatMulBuilder(site, op).build();
}

} // namespace fuselab::engine::cpu
