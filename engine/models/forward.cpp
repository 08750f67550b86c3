#include "engine/models/forward.hpp"

#include <fmt/format.h>

#include <map>

namespace fuselab::engine {
namespace {

/// The residual stream, on each device that has it.
using Stream = std::map<int, TensorId>;

class ForwardBuilder {
public:
    ForwardBuilder(const Model& model, Batch batch, const Backend& backend)
        : model_(model),
          stack_(stack_of(model, batch.stage)),
          batch_(batch),
          graph_([&](const Tensor& weights,
                     std::int64_t tokens) { return backend.operand_type(weights, tokens); },
                 model.residents.graph(), model.sizes.epsilon, batch.snapshots) {}

    /// finish() drops what no port needs: with no logits, all of the last layer but its writes to the state.
    Forward build() {
        Stream stream = embedded();
        for (std::size_t i = 0; i + 1 < stack_.layers.size(); ++i) {
            const std::vector<TensorId> mixed = mix(i, stream);
            stream = finish_layer(i, mixed, stream, batch_.cuts);
        }
        end(stream);
        ports_.positions = graph_.positions();
        ports_.slots = graph_.slots();
        return {graph_.finish(), ports_};
    }

private:
    Stream embedded() {
        ports_.tokens =
            graph_.input(1, batch_.tokens, DataType::i32, graph_[stack_.embedding.weights].device);
        TensorId x = graph_.look_up(stack_.embedding, ports_.tokens);
        if (batch_.stage == Stage::draft) {
            const Mtp& mtp = *model_.mtp;
            const int device = graph_[mtp.hidden_norm].device;
            ports_.previous = graph_.input(model_.sizes.width, batch_.tokens, DataType::f32, device);
            x = graph_.linear(mtp.from_embedding, graph_.norm(graph_.copy(x, device), mtp.embedding_norm));
            x = graph_.add(graph_.linear(mtp.from_hidden, graph_.norm(*ports_.previous, mtp.hidden_norm)), x);
        }
        return {{graph_[x].device, x}};
    }

    /// The last layer and the output. The logits come by the same operations whether or not hidden states are
    /// wanted too, so that drafting changes none of their bits.
    void end(Stream& stream) {
        const std::size_t last = stack_.layers.size() - 1;
        const std::vector<TensorId> mixed = mix(last, stream);
        const bool trims = batch_.logits == Logits::last && batch_.tokens > 1;
        Stream all_rows =
            finish_layer(last, mixed, stream, trims || batch_.logits == Logits::none ? Cuts{} : batch_.cuts);
        Stream wanted_rows =
            trims ? finish_layer(last, last_rows(mixed), last_rows(stream), batch_.cuts) : all_rows;
        graph_.enter("output");
        const auto hidden = [&](Stream& rows) {
            return graph_.norm(on(graph_[stack_.output_norm].device, rows), stack_.output_norm);
        };
        if (model_.mtp && batch_.stage == Stage::trunk) {
            ports_.hidden = graph_.output(hidden(all_rows));
        }
        if (batch_.logits == Logits::none) {
            return;
        }
        if (batch_.stage == Stage::draft) {
            ports_.hidden = graph_.output(hidden(wanted_rows));
        }
        const TensorId logits = graph_.linear(stack_.output, hidden(wanted_rows));
        if (batch_.greedy) {
            ports_.choices = graph_.output(graph_.arg_max(logits));
        } else {
            ports_.logits = graph_.output(logits);
        }
    }

    /// A layer up to where its tokens become independent.
    std::vector<TensorId> mix(std::size_t layer, Stream& stream) {
        enter(layer, "attn");
        return run_bodies(stack_.layers[layer].mixer, stream);
    }

    Stream finish_layer(std::size_t layer, const std::vector<TensorId>& mixed, Stream stream, Cuts cuts) {
        enter(layer, "attn");
        stream = join(stack_.layers[layer].mixer, mixed, stream);
        stream = cuts.after_mixer ? cut(2 * layer, stream) : stream;
        enter(layer, "ffn");
        const Block& feed_forward = stack_.layers[layer].feed_forward;
        const std::vector<TensorId> results = run_bodies(feed_forward, stream);
        stream = join(feed_forward, results, stream);
        return cuts.after_feed_forward ? cut(2 * layer + 1, stream) : stream;
    }

    Stream cut(std::size_t block, const Stream& stream) {
        const auto [device, x] = *stream.begin();
        ports_.cuts[static_cast<int>(block)] = graph_.output(x);
        if (!ports_.replacement) {
            ports_.replacement = graph_.input(model_.sizes.width, batch_.tokens, DataType::f32, device);
        }
        const Stream replaced{{graph_[*ports_.replacement].device, *ports_.replacement}};
        return graph_[x].rows == batch_.tokens ? replaced : last_rows(replaced);
    }

    std::vector<TensorId> run_bodies(const Block& block, Stream& stream) {
        // Before any shard starts, so that no copy queues behind another device's work.
        for (const Shard& shard : block) {
            on(shard.device, stream);
        }
        std::vector<TensorId> results;
        for (const Shard& shard : block) {
            results.push_back(shard.body(graph_, graph_.norm(on(shard.device, stream), shard.norm)));
        }
        return results;
    }

    /// Adds a block's result to the stream. Each device that made a part sums all of them, in one order, so
    /// that all hold the same stream.
    Stream join(const Block& block, std::vector<TensorId> parts, const Stream& stream) {
        for (std::size_t i = 0; i < block.size(); ++i) {
            parts[i] = block[i].output ? graph_.linear(*block[i].output, parts[i]) : parts[i];
        }
        std::map<int, std::vector<TensorId>> gathered;
        for (const Shard& shard : block) {
            for (const TensorId part : parts) {
                gathered[shard.device].push_back(graph_.copy(part, shard.device));
            }
        }
        Stream next;
        for (const auto& [device, copies] : gathered) {
            const TensorId sum = copies.size() == 1 ? copies.front() : graph_.all_reduce(copies, device);
            next[device] = graph_.add(sum, stream.at(device));
        }
        return next;
    }

    TensorId on(int device, Stream& stream) {
        if (!stream.contains(device)) {
            stream.emplace(device, graph_.copy(stream.begin()->second, device));
        }
        return stream.at(device);
    }

    std::vector<TensorId> last_rows(std::vector<TensorId> parts) {
        for (TensorId& part : parts) {
            part = graph_.view(part, batch_.tokens - 1, 1);
        }
        return parts;
    }

    Stream last_rows(Stream stream) {
        for (auto& [device, x] : stream) {
            x = graph_.view(x, batch_.tokens - 1, 1);
        }
        return stream;
    }

    void enter(std::size_t layer, const char* block) {
        graph_.enter(fmt::format("blk.{}.{}", stack_.first_layer + layer, block));
    }

    const Model& model_;
    const Stack& stack_;
    Batch batch_;
    BlockWriter graph_;
    Ports ports_;
};

} // namespace

const Stack& stack_of(const Model& model, Stage stage) {
    return stage == Stage::draft ? model.mtp.value().stack : model.trunk;
}

Forward build_forward(const Model& model, Batch batch, const Backend& backend) {
    return ForwardBuilder(model, batch, backend).build();
}

} // namespace fuselab::engine
