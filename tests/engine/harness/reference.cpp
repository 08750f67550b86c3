#include "tests/engine/harness/reference.hpp"

#include "engine/formats/quantize.hpp"

#include <algorithm>
#include <array>
#include <bit>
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
    case Function::sigmoid:
        return 1 / (1 + std::exp(-x));
    }
    return x;
}

/// x * function(gate), with each value of the gate serving an equal run of x.
Values gated(Values x, const Values& gate, Function function) {
    for (std::size_t i = 0; i < x.size(); ++i) {
        x[i] *= evaluate({function}, gate[i / (x.size() / gate.size())], 0);
    }
    return x;
}

Values hadamard(const Values& x, std::size_t span) {
    Values y(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) {
        const std::size_t first = i - i % span;
        for (std::size_t j = 0; j < span; ++j) {
            y[i] += std::popcount(i & j) % 2 == 0 ? x[first + j] : -x[first + j];
        }
        y[i] /= std::sqrt(static_cast<double>(span));
    }
    return y;
}

Values unit_vector(Row x, double epsilon) {
    Values y(x.begin(), x.end());
    const double length = std::sqrt(dot(x, x) + epsilon);
    for (double& value : y) {
        value /= length;
    }
    return y;
}

/// The experts of each row of logits, and their weights.
std::pair<Values, Values> routed(const Values& logits, std::int64_t width, std::int64_t chosen,
                                 bool renormalise) {
    Values experts;
    Values weights;
    for (std::int64_t token = 0; token < std::ssize(logits) / width; ++token) {
        const Row row = row_of(logits, width, token);
        Values shares(row.begin(), row.end());
        softmax(shares);
        std::vector<std::size_t> order(shares.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::sort(order, {}, [&](std::size_t expert) { return std::pair(-shares[expert], expert); });
        order.resize(chosen);
        double sum = 0;
        for (const std::size_t expert : order) {
            sum += shares[expert];
        }
        for (const std::size_t expert : order) {
            experts.push_back(static_cast<double>(expert));
            weights.push_back(shares[expert] / (renormalise ? sum : 1));
        }
    }
    return {experts, weights};
}

Values weighted_sums(const Values& x, const Values& weights, const Tensor& output) {
    const std::int64_t each = std::ssize(weights) / output.rows;
    Values y(output.values());
    for (std::int64_t i = 0; i < std::ssize(x); ++i) {
        y[i / output.width / each * output.width + i % output.width] += x[i] * weights[i / output.width];
    }
    return y;
}

Values sum_of(Values x, const Values& other) {
    for (std::size_t i = 0; i < x.size(); ++i) {
        x[i] += other[i % other.size()];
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
        const Values x = mixed(normalised(read(op.input), op.norm, graph_[op.input].width), op.mixing);
        const Values experts = op.experts ? read(*op.experts) : Values(graph_[op.input].rows);
        if (const auto* pair = std::get_if<GatedProduct>(&op.products)) {
            values_[pair->output] =
                gated(multiply(pair->up, x, experts), multiply(pair->gate, x, experts), Function::silu);
            return;
        }
        for (const Product& product : std::get<std::vector<Product>>(op.products)) {
            values_[product.output] = plus(multiply(product.weights, x, experts), product.addend);
        }
    }

    void operator()(const Route& op) {
        std::tie(values_[op.experts], values_[op.weights]) =
            routed(read(op.logits), graph_[op.logits].width, graph_[op.experts].width, op.renormalise);
    }

    void operator()(const SumRows& op) {
        const Values weights = op.weights ? read(*op.weights) : Values(graph_[op.input].rows, 1);
        Values y = weighted_sums(read(op.input), weights, graph_[op.output]);
        if (op.shared) {
            y = sum_of(y, gated(read(op.shared->values), read(op.shared->logit), Function::sigmoid));
        }
        values_[op.output] = plus(y, op.addend);
    }

    void operator()(const Experts& op) {
        const Tensor& input = graph_[op.input];
        const Values x = normalised(read(op.input), op.norm, input.width);
        const auto [experts, weights] =
            routed(read(op.logits), graph_[op.logits].width, op.chosen, op.renormalise);
        Values y = weighted_sums(feed_forward(op.stacks, x, experts), weights, input);
        if (op.shared) {
            y = sum_of(y, gated(feed_forward(op.shared->matrices, x, Values(input.rows)),
                                read(op.shared->logit), Function::sigmoid));
        }
        values_[op.output] = plus(y, op.addend);
    }

    void operator()(const ArgMax& op) {
        const Values x = read(op.input);
        for (std::int64_t r = 0; r < graph_[op.input].rows; ++r) {
            const Row row = row_of(x, graph_[op.input].width, r);
            values_[op.output].push_back(static_cast<double>(std::ranges::max_element(row) - row.begin()));
        }
    }

    void operator()(const Hadamard& op) {
        values_[op.output] = mixed(normalised(read(op.input), op.norm, graph_[op.input].width), op.mixing);
    }

    void operator()(const Convolve& op) { values_[op.output] = convolved(op.input, op.convolution); }

    void operator()(const DeltaNet& op) {
        Values x = op.convolution ? convolved(op.input, *op.convolution) : read(op.input);
        if (op.convolution) {
            x = gated(Values(x.size(), 1), x, Function::silu);
        }
        Values decay = read(op.decay);
        Values strength = read(op.strength);
        if (op.gates) {
            const Values rate = read(op.gates->rate);
            decay = plus(decay, op.gates->bias);
            for (std::size_t i = 0; i < decay.size(); ++i) {
                decay[i] = rate[i % rate.size()] * evaluate({Function::softplus}, decay[i], 0);
                strength[i] = evaluate({Function::sigmoid}, strength[i], 0);
            }
        }
        Values y = delta_rule(op, x, decay, strength);
        if (op.gated_norm) {
            y = gated(normalised(y, op.gated_norm->norm, op.head_width), read(op.gated_norm->gate),
                      Function::silu);
        }
        values_[op.output] = y;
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
        y = hadamard(y, op.output_mixing);
        values_[op.output] = op.gate ? gated(y, read(*op.gate), Function::sigmoid) : y;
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

    Values plus(const Values& x, std::optional<TensorId> addend) {
        return addend ? sum_of(x, read(*addend)) : x;
    }

    Values mixed(Values x, const std::optional<Mixing>& mixing) {
        if (!mixing) {
            return x;
        }
        const Values signs = mixing->signs ? read(*mixing->signs) : Values{1};
        for (std::size_t i = 0; i < x.size(); ++i) {
            x[i] *= signs[i % signs.size()];
        }
        return hadamard(x, mixing->span);
    }

    Values start_of(const Recurrence& recurrence) {
        const std::int64_t width = graph_[recurrence.state].width;
        if (number(recurrence.slots) < 0) {
            return Values(width);
        }
        const Row row = row_of(cache(recurrence.state), width, number(recurrence.slots));
        return {row.begin(), row.end()};
    }

    /// Keeps the state, if the slots ask for it with so many tokens still to come.
    void snapshot(const Recurrence& recurrence, std::int64_t tokens_left, Row state) {
        const Values slots = read(recurrence.slots);
        if (const std::int64_t slot = std::ssize(slots) - 1 - tokens_left; slot > 0) {
            const auto row = static_cast<std::int64_t>(slots[slot]);
            std::ranges::copy(state, cache(recurrence.state).begin() + row * std::ssize(state));
        }
    }

    Values convolved(TensorId input, const Convolution& convolution) {
        const auto [channels, tokens] = std::pair(graph_[input].width, graph_[input].rows);
        const std::int64_t n = graph_[convolution.taps].width;
        const Values taps = read(convolution.taps);
        Values x = start_of(convolution.history);
        std::ranges::copy(read(input), std::back_inserter(x));
        Values y(channels * tokens);
        for (std::int64_t t = 0; t < tokens; ++t) {
            for (std::int64_t i = 0; i < n * channels; ++i) {
                y[t * channels + i / n] += taps[i] * x[(t + i % n) * channels + i / n];
            }
            snapshot(convolution.history, tokens - 1 - t,
                     Row(x).subspan((t + 1) * channels, (n - 1) * channels));
        }
        return y;
    }

    Values delta_rule(const DeltaNet& op, const Values& x, const Values& decay, const Values& strength) {
        const auto [heads, tokens] = std::pair(graph_[op.decay].width, graph_[op.decay].rows);
        const std::int64_t width = op.head_width;
        Values state = start_of(op.memory);
        Values y;
        for (std::int64_t t = 0; t < tokens; ++t) {
            const auto head_of = [&](std::int64_t i) {
                return row_of(x, width, t * (2 * op.key_heads + heads) + i);
            };
            for (std::int64_t h = 0; h < heads; ++h) {
                const std::int64_t shared =
                    op.sharing == Sharing::tiled ? h % op.key_heads : h / (heads / op.key_heads);
                const Values query = unit_vector(head_of(shared), op.epsilon);
                const Values key = unit_vector(head_of(op.key_heads + shared), op.epsilon);
                const double kept = std::exp(decay[t * heads + h]);
                for (std::int64_t i = 0; i < width; ++i) {
                    const std::span row = std::span(state).subspan((h * width + i) * width, width);
                    const double error = head_of(2 * op.key_heads + h)[i] - kept * dot(row, key);
                    for (std::int64_t j = 0; j < width; ++j) {
                        row[j] = kept * row[j] + strength[t * heads + h] * error * key[j];
                    }
                    y.push_back(dot(row, query) / std::sqrt(static_cast<double>(width)));
                }
            }
            snapshot(op.memory, tokens - 1 - t, state);
        }
        return y;
    }

    Values feed_forward(const FeedForward& matrices, const Values& x, const Values& experts) {
        const Values hidden =
            gated(multiply(matrices.up, x, experts), multiply(matrices.gate, x, experts), Function::silu);
        return multiply(matrices.down, hidden, experts);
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

    Values multiply(TensorId weights, const Values& x, const Values& experts) {
        const Tensor& shape = graph_[weights];
        const std::int64_t uses_of_a_row = std::ssize(experts) / (std::ssize(x) / shape.width);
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
        store(hadamard(rotated(fresh.key, fresh.key_norm, fresh.rotation), fresh.key_mixing),
              fresh.rotation.position, pair.keys);
        store(hadamard(read(fresh.value), fresh.value_mixing), fresh.rotation.position, pair.values);
        return hadamard(rotated(fresh.query, fresh.query_norm, fresh.rotation), fresh.key_mixing);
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
