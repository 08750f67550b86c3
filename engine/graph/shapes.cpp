#include "engine/graph/shapes.hpp"

#include <algorithm>
#include <bit>
#include <string_view>

namespace fuselab::engine {
namespace {

bool divides(std::int64_t part, std::int64_t whole) {
    return part > 0 && whole % part == 0;
}

class ShapeRules {
public:
    explicit ShapeRules(const Graph& graph) : graph_(graph) {}

    [[nodiscard]] const std::optional<std::string>& fault() const { return fault_; }

    void operator()(const Embed& op) {
        const Tensor& tokens = plain(op.tokens, "list of tokens", DataType::i32);
        require(tokens.width == 1, "list of tokens", "is not one token a row");
        shaped(op.output, "output", constant(op.table, "table").width, tokens.rows);
    }

    void operator()(const RmsNorm& op) {
        const Tensor& input = plain(op.input, "input");
        require(divides(op.span, input.width), "span", "does not divide a row");
        norm(op.norm, op.span);
        convertible(op.output, input.width, input.rows);
        if (op.add) {
            like(op.add->addend, "addend", input);
            like(op.add->sum, "sum", input);
        }
    }

    void operator()(const Elementwise& op) {
        const Tensor& input = graph_[op.input];
        require(input.type == DataType::f32, "input", "is not f32");
        require(!op.steps.empty(), "list of steps", "is empty");
        for (const Step& step : op.steps) {
            const bool binary = step.function == Function::add || step.function == Function::mul;
            require(binary == step.operand.has_value(), "operand", "does not suit the function");
            if (step.operand) {
                const Tensor& operand = graph_[*step.operand];
                require(operand.type == DataType::f32, "operand", "is not f32");
                require(divides(operand.width, input.width) &&
                            (operand.rows == 1 || operand.rows == input.rows),
                        "operand", "cannot be repeated over the input");
            }
        }
        like(op.output, "output", input);
    }

    void operator()(const Convert& op) {
        const Tensor& output = graph_[op.output];
        require(output.type == DataType::q8_1 || output.type == DataType::f16, "output",
                "is not q8_1 or f16");
        like(op.input, "input", output);
    }

    void operator()(const MatMul& op) {
        const Tensor& input = graph_[op.input];
        require(input.contiguous(), "input", "is not contiguous");
        if (op.norm) {
            plain(op.input, "input of the norm");
            norm(*op.norm, input.width);
        }
        if (op.mixing) {
            mixing(*op.mixing, plain(op.input, "input of the Hadamard transform").width);
        }
        if (const auto* gated = std::get_if<GatedProduct>(&op.products)) {
            product(op, {.weights = gated->gate, .output = gated->output});
            product(op, {.weights = gated->up, .output = gated->output});
            return;
        }
        const auto& products = std::get<std::vector<Product>>(op.products);
        require(!products.empty(), "list of products", "is empty");
        for (const Product& each : products) {
            product(op, each);
        }
    }

    void operator()(const Route& op) {
        const Tensor& logits = plain(op.logits, "input");
        const Tensor& experts = plain(op.experts, "choice of experts", DataType::i32);
        require(experts.rows == logits.rows && experts.width <= logits.width, "choice of experts",
                "has the wrong shape");
        shaped(op.weights, "list of weights", 1, experts.values());
    }

    void operator()(const SumRows& op) {
        const Tensor& input = plain(op.input, "input");
        const Tensor& output = plain(op.output, "output");
        require(output.width == input.width && divides(output.rows, input.rows), "output",
                "has the wrong shape");
        if (op.weights) {
            shaped(*op.weights, "list of weights", 1, input.rows);
        }
        if (op.shared) {
            like(op.shared->values, "shared term", output);
            shaped(op.shared->logit, "shared term's logit", 1, output.rows);
        }
        like(op.addend, "addend", output);
    }

    void operator()(const Experts& op) {
        const Tensor& input = plain(op.input, "input");
        const Tensor& logits = plain(op.logits, "list of logits");
        require(logits.rows == input.rows && op.chosen >= 1 && op.chosen <= logits.width, "list of logits",
                "has the wrong shape");
        if (op.norm) {
            norm(*op.norm, input.width);
        }
        feed_forward(op.stacks, input.width, logits.width);
        if (op.shared) {
            feed_forward(op.shared->matrices, input.width, 1);
            shaped(op.shared->logit, "shared term's logit", 1, input.rows);
        }
        like(op.addend, "addend", input);
        like(op.output, "output", input);
    }

    void operator()(const ArgMax& op) {
        const Tensor& output = plain(op.output, "output", DataType::i32);
        require(output.width == 1 && output.rows == plain(op.input, "input").rows, "output",
                "has the wrong shape");
    }

    void operator()(const Hadamard& op) {
        const Tensor& input = plain(op.input, "input");
        if (op.norm) {
            norm(*op.norm, input.width);
        }
        mixing(op.mixing, input.width);
        convertible(op.output, input.width, input.rows);
    }

    void operator()(const Convolve& op) {
        convolution(op.convolution, plain(op.input, "input"));
        like(op.output, "output", graph_[op.input]);
    }

    void operator()(const DeltaNet& op) {
        const Tensor& input = plain(op.input, "input");
        const std::int64_t heads = graph_[op.decay].width;
        require(divides(op.key_heads, heads) && input.width == (2 * op.key_heads + heads) * op.head_width,
                "input", "does not hold the heads of queries, keys and values");
        shaped(op.decay, "decay", heads, input.rows);
        shaped(op.strength, "strength", heads, input.rows);
        convertible(op.output, heads * op.head_width, input.rows);
        recurrence(op.memory, heads * op.head_width * op.head_width, input.rows);
        if (op.convolution) {
            convolution(*op.convolution, input);
            require(op.convolution->history.slots == op.memory.slots, "convolution", "has other slots");
        }
        if (op.gates) {
            constant_row(op.gates->bias, "decay's bias", heads);
            constant_row(op.gates->rate, "decay's rate", heads);
        }
        if (op.gated_norm) {
            norm(op.gated_norm->norm, op.head_width);
            like(op.gated_norm->gate, "gate", graph_[op.output]);
        }
    }

    void operator()(const Rope& op) {
        rotation(op.rotation, plain(op.input, "input"));
        like(op.output, "output", graph_[op.input]);
    }

    void operator()(const Store& op) {
        position(op.position);
        cache(op.cache, plain(op.input, "input"));
    }

    void operator()(const RopeStore& op) {
        projections(op.projections, op.cache);
        like(op.rotated_query, "rotated query", graph_[op.projections.query]);
    }

    void operator()(const Attention& op) {
        const auto* fresh = std::get_if<Projections>(&op.query);
        const Tensor& query = plain(fresh ? fresh->query : std::get<TensorId>(op.query), "query");
        if (fresh) {
            projections(*fresh, op.cache);
            require(query.rows == 1, "batch", "has more than one token");
            require(fresh->rotation.position == op.position && fresh->rotation.head_width == op.head_width,
                    "rotation", "is for other positions or heads");
        }
        const Tensor& keys = graph_[op.cache.keys];
        cache_pair(op.cache);
        position(op.position);
        require(divides(op.head_width, keys.width) && divides(keys.width, query.width), "cache",
                "does not hold a head for each group of queries");
        mixing({op.output_mixing}, op.head_width);
        like(op.gate, "gate", query);
        convertible(op.output, query.width, query.rows);
    }

    void operator()(const Copy& op) {
        const Tensor& output = graph_[op.output];
        require(same_shape(plain(op.input, "input", output.type), output), "output", "has the wrong shape");
    }

    void operator()(const AllReduce& op) {
        const Tensor& output = plain(op.output, "output");
        require(!op.parts.empty(), "list of parts", "is empty");
        for (const TensorId part : op.parts) {
            like(part, "part", output);
        }
        like(op.addend, "addend", output);
    }

private:
    void require(bool holds, std::string_view what, std::string_view otherwise) {
        if (!holds && !fault_) {
            fault_ = "the " + std::string(what) + " " + std::string(otherwise);
        }
    }

    const Tensor& plain(TensorId id, std::string_view what, DataType type = DataType::f32) {
        const Tensor& tensor = graph_[id];
        require(tensor.type == type, what, "has the wrong type");
        require(tensor.contiguous(), what, "is not contiguous");
        return tensor;
    }

    const Tensor& constant(TensorId id, std::string_view what) {
        require(graph_[id].role == Role::weight, what, "is not a constant");
        return graph_[id];
    }

    void shaped(TensorId id, std::string_view what, std::int64_t width, std::int64_t rows) {
        const Tensor& tensor = plain(id, what);
        require(tensor.width == width && tensor.rows == rows, what, "has the wrong shape");
    }

    void like(std::optional<TensorId> id, std::string_view what, const Tensor& model) {
        if (id) {
            shaped(*id, what, model.width, model.rows);
        }
    }

    void convertible(TensorId id, std::int64_t width, std::int64_t rows) {
        const DataType type = graph_[id].type;
        const bool converted = type == DataType::q8_1 || type == DataType::f16;
        const Tensor& output = plain(id, "output", converted ? type : DataType::f32);
        require(output.width == width && output.rows == rows, "output", "has the wrong shape");
    }

    void position(TensorId id) {
        require(plain(id, "position", DataType::i32).values() == 1, "position", "is not one number");
    }

    void constant_row(std::optional<TensorId> id, std::string_view what, std::int64_t width) {
        if (id) {
            shaped(*id, what, width, 1);
            constant(*id, what);
        }
    }

    void norm(const Norm& norm, std::int64_t span) { constant_row(norm.weight, "norm's weight", span); }

    void mixing(const Mixing& mixing, std::int64_t width) {
        require(divides(mixing.span, width) && std::has_single_bit(static_cast<std::uint64_t>(mixing.span)),
                "span of the Hadamard transform", "is not a power of two that divides its input");
        constant_row(mixing.signs, "list of signs", width);
    }

    void feed_forward(const FeedForward& matrices, std::int64_t width, std::int64_t experts) {
        const Tensor& gate = constant(matrices.gate, "matrix");
        const Tensor& down = constant(matrices.down, "matrix");
        require(gate.width == width && gate.matrices == experts &&
                    same_shape(gate, constant(matrices.up, "matrix")) && down.width == gate.rows &&
                    down.rows == width && down.matrices == experts,
                "matrix", "has the wrong shape");
    }

    void recurrence(const Recurrence& recurrence, std::int64_t width, std::int64_t tokens) {
        const Tensor& state = plain(recurrence.state, "state");
        const Tensor& slots = plain(recurrence.slots, "list of slots", DataType::i32);
        require(state.role == Role::state, "state", "does not outlive the evaluation");
        require(state.width == width && state.rows >= slots.width, "state", "has the wrong shape");
        require(slots.role == Role::input, "list of slots", "is not an input");
        require(slots.rows == 1 && slots.width > 1 && slots.width <= 1 + std::min(tokens, most_vector_tokens),
                "list of slots", "has the wrong shape");
    }

    void convolution(const Convolution& convolution, const Tensor& input) {
        const std::int64_t taps = constant(convolution.taps, "list of taps").width;
        shaped(convolution.taps, "list of taps", taps, input.width);
        recurrence(convolution.history, (taps - 1) * input.width, input.rows);
    }

    void product(const MatMul& op, const Product& product) {
        const Tensor& input = graph_[op.input];
        const Tensor& weights = constant(product.weights, "matrix");
        require(weights.width == input.width, "matrix", "is not as wide as the input");
        std::int64_t rows = input.rows;
        if (op.experts) {
            const Tensor& experts = plain(*op.experts, "choice of experts", DataType::i32);
            rows = experts.values();
            require(input.rows == experts.rows || input.rows == rows, "input", "has the wrong shape");
        }
        require(op.experts || weights.matrices == 1, "stack of matrices", "needs a choice of experts");
        if (std::holds_alternative<GatedProduct>(op.products)) {
            convertible(product.output, weights.rows, rows);
        } else {
            shaped(product.output, "output", weights.rows, rows);
        }
        if (product.addend) {
            shaped(*product.addend, "addend", weights.rows, graph_[*product.addend].rows == 1 ? 1 : rows);
        }
    }

    void rotation(const Rotation& rotation, const Tensor& input) {
        position(rotation.position);
        const Tensor& frequencies = constant(rotation.frequencies, "list of frequencies");
        require(divides(rotation.head_width, input.width), "head", "does not divide a row");
        require(2 * frequencies.values() <= rotation.head_width, "head", "has fewer pairs than are turned");
    }

    void cache(TensorId id, const Tensor& stored) {
        const Tensor& cache = graph_[id];
        require(cache.role == Role::state, "cache", "does not outlive the evaluation");
        require(cache.width == stored.width && cache.rows >= stored.rows, "cache", "has the wrong shape");
    }

    void cache_pair(const KvCache& pair) {
        const Tensor& keys = graph_[pair.keys];
        cache(pair.keys, graph_[pair.values]);
        cache(pair.values, keys);
        require(keys.type == graph_[pair.values].type, "cache", "has keys and values of two types");
    }

    void projections(const Projections& fresh, const KvCache& pair) {
        const Tensor& key = plain(fresh.key, "key");
        require(plain(fresh.query, "query").rows == key.rows, "query", "has the wrong shape");
        like(fresh.value, "value", key);
        rotation(fresh.rotation, graph_[fresh.query]);
        rotation(fresh.rotation, key);
        mixing({fresh.key_mixing}, fresh.rotation.head_width);
        mixing({fresh.value_mixing}, fresh.rotation.head_width);
        cache(pair.keys, key);
        cache_pair(pair);
        for (const std::optional<Norm>& head_norm : {fresh.query_norm, fresh.key_norm}) {
            if (head_norm) {
                norm(*head_norm, fresh.rotation.head_width);
            }
        }
    }

    const Graph& graph_;
    std::optional<std::string> fault_;
};

} // namespace

std::optional<std::string> shape_fault(const Graph& graph, const Op& op) {
    ShapeRules rules(graph);
    std::visit(rules, op);
    return rules.fault();
}

} // namespace fuselab::engine
