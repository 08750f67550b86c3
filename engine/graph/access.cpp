#include "engine/graph/access.hpp"

#include "engine/base/overloaded.hpp"

#include <utility>

namespace fuselab::engine {
namespace {

class Collector {
public:
    void operator()(const Embed& op) {
        read(op.table);
        read(op.tokens);
        write(op.output);
    }

    void operator()(const RmsNorm& op) {
        read(op.norm);
        read_under(op.input, op.output);
        write(op.output);
        if (op.add) {
            read_under(op.add->addend, op.output);
            write(op.add->sum);
            access_.in_place.push_back({op.add->sum, op.input});
            access_.in_place.push_back({op.add->sum, op.add->addend});
        }
    }

    void operator()(const Elementwise& op) {
        read_under(op.input, op.output);
        for (const Step& step : op.steps) {
            read_under(step.operand, op.output);
        }
        write(op.output);
    }

    void operator()(const Convert& op) {
        read(op.input);
        write(op.output);
    }

    void operator()(const MatMul& op) {
        read(op.input);
        read(op.norm);
        read(op.experts);
        read(op.mixing ? op.mixing->signs : std::nullopt);
        std::visit(*this, op.products);
    }

    void operator()(const std::vector<Product>& products) {
        for (const Product& product : products) {
            read(product.weights);
            read_under(product.addend, product.output);
            write(product.output);
        }
    }

    void operator()(const GatedProduct& product) {
        read(product.gate);
        read(product.up);
        write(product.output);
    }

    void operator()(const Route& op) {
        read(op.logits);
        write(op.experts);
        write(op.weights);
    }

    void operator()(const SumRows& op) {
        read(op.input);
        read(op.weights);
        if (op.shared) {
            read(op.shared->values);
            read(op.shared->logit);
        }
        read_under(op.addend, op.output);
        write(op.output);
    }

    void operator()(const Experts& op) {
        read(op.input);
        read(op.norm);
        read(op.logits);
        read(op.stacks);
        if (op.shared) {
            read(op.shared->matrices);
            read(op.shared->logit);
        }
        read(op.addend);
        write(op.output);
    }

    void operator()(const ArgMax& op) {
        read(op.input);
        write(op.output);
    }

    void operator()(const Hadamard& op) {
        read_under(op.input, op.output);
        read(op.norm);
        read(op.mixing.signs);
        write(op.output);
    }

    void operator()(const Convolve& op) {
        read(op.input);
        write(op.output);
        advance(op.convolution);
    }

    void operator()(const DeltaNet& op) {
        read(op.input);
        read(op.decay);
        read(op.strength);
        write(op.output);
        advance(op.memory);
        if (op.convolution) {
            advance(*op.convolution);
        }
        if (op.gates) {
            read(op.gates->bias);
            read(op.gates->rate);
        }
        if (op.gated_norm) {
            read(op.gated_norm->norm.weight);
            read(op.gated_norm->gate);
        }
    }

    void operator()(const Rope& op) {
        read_under(op.input, op.output);
        read(op.rotation);
        write(op.output);
    }

    void operator()(const Store& op) {
        read(op.input);
        read(op.position);
        write(op.cache);
    }

    void operator()(const RopeStore& op) {
        project(op.projections, op.cache);
        write(op.rotated_query);
        access_.in_place.push_back({op.rotated_query, op.projections.query});
    }

    void operator()(const Attention& op) {
        std::visit(Overloaded{[&](TensorId query) { read(query); },
                              [&](const Projections& projections) { project(projections, op.cache); }},
                   op.query);
        read(op.cache.keys);
        read(op.cache.values);
        read(op.gate);
        read(op.position);
        write(op.output);
    }

    void operator()(const Copy& op) {
        read(op.input);
        write(op.output);
    }

    void operator()(const AllReduce& op) {
        for (const TensorId part : op.parts) {
            read_under(part, op.output);
        }
        read_under(op.addend, op.output);
        write(op.output);
    }

    Access take() { return std::move(access_); }

private:
    void write(TensorId id) { access_.writes.push_back(id); }

    void read(std::optional<TensorId> id) {
        if (id) {
            access_.reads.push_back(*id);
        }
    }

    void read(const std::optional<Norm>& norm) {
        if (norm) {
            read(norm->weight);
        }
    }

    void read(const Rotation& rotation) {
        read(rotation.position);
        read(rotation.frequencies);
    }

    void read(const FeedForward& matrices) {
        read(matrices.gate);
        read(matrices.up);
        read(matrices.down);
    }

    void advance(const Recurrence& recurrence) {
        read(recurrence.slots);
        read(recurrence.state);
        write(recurrence.state);
    }

    void advance(const Convolution& convolution) {
        read(convolution.taps);
        advance(convolution.history);
    }

    /// Reads a tensor that `output` may overwrite.
    void read_under(std::optional<TensorId> id, TensorId output) {
        if (id) {
            access_.reads.push_back(*id);
            access_.in_place.push_back({output, *id});
        }
    }

    void project(const Projections& projections, const KvCache& cache) {
        read(projections.query);
        read(projections.key);
        read(projections.value);
        read(projections.query_norm);
        read(projections.key_norm);
        read(projections.rotation);
        write(cache.keys);
        write(cache.values);
    }

    Access access_;
};

} // namespace

Access access_of(const Op& op) {
    Collector collector;
    std::visit(collector, op);
    return collector.take();
}

TensorId* convertible_output(Op& op) {
    return std::visit(
        Overloaded{[](RmsNorm& kind) { return &kind.output; }, [](Hadamard& kind) { return &kind.output; },
                   [](Attention& kind) { return &kind.output; }, [](DeltaNet& kind) { return &kind.output; },
                   [](MatMul& kind) {
                       auto* gated = std::get_if<GatedProduct>(&kind.products);
                       return gated != nullptr ? &gated->output : nullptr;
                   },
                   [](auto&) -> TensorId* { return nullptr; }},
        op);
}

std::optional<TensorId> converted_output(const Graph& graph, Op op) {
    const TensorId* output = convertible_output(op);
    return output != nullptr && graph[*output].type != DataType::f32 ? std::optional(*output) : std::nullopt;
}

} // namespace fuselab::engine
