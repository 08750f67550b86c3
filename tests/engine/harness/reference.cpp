#include "tests/engine/harness/reference.hpp"

#include "engine/formats/quantize.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace fuselab::engine {
namespace {

using Row = std::span<const double>;

Row row_of(const Values& values, std::int64_t width, std::int64_t row) {
    return Row(values).subspan(row * width, width);
}

/// Four sums, so that each addition need not wait for the last.
double dot(Row a, Row b) {
    std::array<double, 4> sums{};
    std::size_t i = 0;
    for (; i + 4 <= a.size(); i += 4) {
        sums[0] += a[i] * b[i];
        sums[1] += a[i + 1] * b[i + 1];
        sums[2] += a[i + 2] * b[i + 2];
        sums[3] += a[i + 3] * b[i + 3];
    }
    for (; i < a.size(); ++i) {
        sums[0] += a[i] * b[i];
    }
    return sums[0] + sums[1] + sums[2] + sums[3];
}

void softmax(Values& values) {
    const double largest = std::ranges::max(values);
    double sum = 0;
    for (double& value : values) {
        value = std::exp(value - largest);
        sum += value;
    }
    for (double& value : values) {
        value /= sum;
    }
}

double evaluate(const Step& step, double x, double operand) {
    switch (step.function) {
    case Function::add:
        return x + operand;
    case Function::mul:
        return x * operand;
    case Function::silu:
        return x / (1 + std::exp(-x));
    case Function::gelu:
        return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Function::softplus:
        return x > 20 ? x : std::log1p(std::exp(x));
    case Function::sqr:
        return x * x;
    case Function::scale:
        return x * step.a + step.b;
    case Function::clamp:
        return std::clamp<double>(x, step.a, step.b);
    }
    return x;
}

class Interpreter {
public:
    explicit Interpreter(const Sample& sample) : graph_(sample.graph), data_(sample.data) {}

    Values read(TensorId id) {
        const Tensor& tensor = graph_[id];
        if (tensor.view) {
            const Values source = read(tensor.view->source);
            Values rows;
            for (std::int64_t r = 0; r < tensor.rows; ++r) {
                const Row row =
                    row_of(source, tensor.width, tensor.view->first_row + r * tensor.view->row_step);
                rows.insert(rows.end(), row.begin(), row.end());
            }
            return rows;
        }
        return data_.contains(id) ? values_of(tensor.type, data_.at(id)) : values_.at(id);
    }

    void operator()(const Embed& op) {
        Values& output = values_[op.output];
        for (const double token : read(op.tokens)) {
            const Values row = weight_row(op.table, static_cast<std::int64_t>(token));
            output.insert(output.end(), row.begin(), row.end());
        }
    }

    void operator()(const RmsNorm& op) {
        Values x = read(op.input);
        if (op.add) {
            x = plus(x, op.add->addend);
            values_[op.add->sum] = x;
        }
        values_[op.output] = normalised(x, op.norm, op.span);
    }

    void operator()(const Elementwise& op) {
        Values x = read(op.input);
        const std::int64_t width = graph_[op.input].width;
        for (const Step& step : op.steps) {
            const Values operand = step.operand ? read(*step.operand) : Values{0};
            const Tensor shape = step.operand ? graph_[*step.operand] : Tensor{};
            for (std::int64_t i = 0; i < std::ssize(x); ++i) {
                x[i] = evaluate(step, x[i], operand[i / width % shape.rows * shape.width + i % shape.width]);
            }
        }
        values_[op.output] = x;
    }

    void operator()(const Convert& op) { values_[op.output] = read(op.input); }
    void operator()(const Copy& op) { values_[op.output] = read(op.input); }

    void operator()(const MatMul& op) {
        const Values x = normalised(read(op.input), op.norm, graph_[op.input].width);
        if (const auto* gated = std::get_if<GatedProduct>(&op.products)) {
            Values y = multiply(op, gated->gate, x);
            const Values up = multiply(op, gated->up, x);
            for (std::size_t i = 0; i < y.size(); ++i) {
                y[i] = evaluate({Function::silu}, y[i], 0) * up[i];
            }
            values_[gated->output] = y;
            return;
        }
        for (const Product& product : std::get<std::vector<Product>>(op.products)) {
            values_[product.output] = plus(multiply(op, product.weights, x), product.addend);
        }
    }

    void operator()(const Route& op) {
        const Values logits = read(op.logits);
        for (std::int64_t token = 0; token < graph_[op.logits].rows; ++token) {
            const Row row = row_of(logits, graph_[op.logits].width, token);
            Values shares(row.begin(), row.end());
            softmax(shares);
            std::vector<std::size_t> order(shares.size());
            std::iota(order.begin(), order.end(), 0);
            std::ranges::sort(order, {},
                              [&](std::size_t expert) { return std::pair(-shares[expert], expert); });
            order.resize(graph_[op.experts].width);
            double sum = 0;
            for (const std::size_t expert : order) {
                sum += shares[expert];
            }
            for (const std::size_t expert : order) {
                values_[op.experts].push_back(static_cast<double>(expert));
                values_[op.weights].push_back(shares[expert] / (op.renormalise ? sum : 1));
            }
        }
    }

    void operator()(const SumRows& op) {
        const Tensor& input = graph_[op.input];
        const Values x = read(op.input);
        const Values weights = op.weights ? read(*op.weights) : Values(input.rows, 1);
        const std::int64_t each = input.rows / graph_[op.output].rows;
        Values y(graph_[op.output].values());
        for (std::int64_t i = 0; i < std::ssize(x); ++i) {
            y[i / input.width / each * input.width + i % input.width] += x[i] * weights[i / input.width];
        }
        values_[op.output] = plus(y, op.addend);
    }

    void operator()(const Rope& op) { values_[op.output] = rotated(op.input, std::nullopt, op.rotation); }
    void operator()(const Store& op) { store(read(op.input), op.position, op.cache); }
    void operator()(const RopeStore& op) { values_[op.rotated_query] = project(op.projections, op.cache); }

    void operator()(const Attention& op) {
        const auto* fresh = std::get_if<Projections>(&op.query);
        const Values queries = fresh ? project(*fresh, op.cache) : read(std::get<TensorId>(op.query));
        const std::int64_t heads = graph_[op.output].width / op.head_width;
        const std::int64_t kv_heads = graph_[op.cache.keys].width / op.head_width;
        const Values& keys = cache(op.cache.keys);
        const Values& values = cache(op.cache.values);
        Values y(queries.size());
        for (std::int64_t query = 0; query < graph_[op.output].rows * heads; ++query) {
            const std::int64_t kv_head = query % heads / (heads / kv_heads);
            Values scores(number(op.position) + query / heads + 1);
            for (std::int64_t p = 0; p < std::ssize(scores); ++p) {
                scores[p] = op.scale * dot(row_of(queries, op.head_width, query),
                                           row_of(keys, op.head_width, p * kv_heads + kv_head));
            }
            softmax(scores);
            for (std::int64_t p = 0; p < std::ssize(scores); ++p) {
                const Row value = row_of(values, op.head_width, p * kv_heads + kv_head);
                for (std::int64_t i = 0; i < op.head_width; ++i) {
                    y[query * op.head_width + i] += scores[p] * value[i];
                }
            }
        }
        values_[op.output] = y;
    }

    void operator()(const AllReduce& op) {
        Values sum(graph_[op.output].values());
        for (const TensorId part : op.parts) {
            sum = plus(sum, part);
        }
        values_[op.output] = plus(sum, op.addend);
    }

private:
    std::int64_t number(TensorId id) { return static_cast<std::int64_t>(read(id).front()); }

    Values weight_row(TensorId id, std::int64_t row) {
        const std::size_t bytes = bytes_of(graph_[id].type, graph_[id].width);
        return values_of(graph_[id].type, std::span(data_.at(id)).subspan(row * bytes, bytes));
    }

    Values plus(Values x, std::optional<TensorId> addend) {
        const Values other = addend ? read(*addend) : Values{0};
        for (std::size_t i = 0; i < x.size(); ++i) {
            x[i] += other[i % other.size()];
        }
        return x;
    }

    Values normalised(Values x, const std::optional<Norm>& norm, std::int64_t span) {
        if (!norm) {
            return x;
        }
        const Values weight = norm->weight ? read(*norm->weight) : Values(span, 1);
        for (std::int64_t run = 0; run < std::ssize(x) / span; ++run) {
            const Row values = row_of(x, span, run);
            const double rms = std::sqrt(dot(values, values) / static_cast<double>(span) + norm->epsilon);
            for (std::int64_t i = 0; i < span; ++i) {
                x[run * span + i] = values[i] / rms * weight[i];
            }
        }
        return x;
    }

    Values multiply(const MatMul& op, TensorId weights, const Values& x) {
        const Tensor& shape = graph_[weights];
        const Values experts = op.experts ? read(*op.experts) : Values(graph_[op.input].rows);
        const std::int64_t uses_of_a_row = std::ssize(experts) / graph_[op.input].rows;
        Values y(experts.size() * shape.rows);
        for (std::int64_t row = 0; row < shape.rows * shape.matrices; ++row) {
            Values w;
            for (std::int64_t out = 0; out < std::ssize(experts); ++out) {
                if (static_cast<std::int64_t>(experts[out]) == row / shape.rows) {
                    if (w.empty()) {
                        w = weight_row(weights, row);
                    }
                    y[out * shape.rows + row % shape.rows] =
                        dot(w, row_of(x, shape.width, out / uses_of_a_row));
                }
            }
        }
        return y;
    }

    Values rotated(TensorId input, const std::optional<Norm>& norm, const Rotation& rotation) {
        Values x = normalised(read(input), norm, rotation.head_width);
        const Values frequencies = read(rotation.frequencies);
        const std::int64_t first = number(rotation.position);
        const bool adjacent = rotation.pairing == Pairing::adjacent;
        for (std::int64_t head = 0; head < std::ssize(x); head += rotation.head_width) {
            const std::int64_t position = first + head / graph_[input].width;
            for (std::int64_t i = 0; i < std::ssize(frequencies); ++i) {
                const double angle = static_cast<float>(position) * static_cast<float>(frequencies[i]);
                double& a = x[head + (adjacent ? 2 * i : i)];
                double& b = x[head + (adjacent ? 2 * i + 1 : i + std::ssize(frequencies))];
                const double turned_a = a * std::cos(angle) - b * std::sin(angle);
                b = rotation.magnitude * (a * std::sin(angle) + b * std::cos(angle));
                a = rotation.magnitude * turned_a;
            }
        }
        return x;
    }

    Values& cache(TensorId id) { return values_.try_emplace(id, graph_[id].values()).first->second; }

    void store(const Values& x, TensorId position, TensorId id) {
        const DataType type = graph_[id].type;
        const Values rounded = values_of(type, quantized(type, std::vector<float>(x.begin(), x.end())));
        std::ranges::copy(rounded, cache(id).begin() + number(position) * graph_[id].width);
    }

    Values project(const Projections& fresh, const KvCache& pair) {
        store(rotated(fresh.key, fresh.key_norm, fresh.rotation), fresh.rotation.position, pair.keys);
        store(read(fresh.value), fresh.rotation.position, pair.values);
        return rotated(fresh.query, fresh.query_norm, fresh.rotation);
    }

    const Graph& graph_;
    const Data& data_;
    std::map<TensorId, Values> values_;
};

} // namespace

Values values_of(DataType type, std::span<const std::byte> bytes) {
    if (type == DataType::i32) {
        std::vector<std::int32_t> integers(bytes.size() / sizeof(std::int32_t));
        std::memcpy(integers.data(), bytes.data(), bytes.size());
        return {integers.begin(), integers.end()};
    }
    const std::vector<float> floats = dequantized(type, bytes);
    return {floats.begin(), floats.end()};
}

Outputs interpret(const Sample& sample) {
    Interpreter interpreter(sample);
    for (const Node& node : sample.graph.nodes) {
        std::visit(interpreter, node.op);
    }
    Outputs outputs;
    for (std::size_t i = 0; i < sample.graph.tensors.size(); ++i) {
        if (sample.graph.tensors[i].role == Role::output) {
            outputs[static_cast<TensorId>(i)] = interpreter.read(static_cast<TensorId>(i));
        }
    }
    return outputs;
}

} // namespace fuselab::engine
