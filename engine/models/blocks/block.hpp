// What models are made of. A block normalises the residual stream, works on it, and adds its result to it.
#pragma once

#include "engine/graph/builder.hpp"

#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace fuselab::engine {

/// A matrix of the model, or an embedding table.
struct Linear {
    TensorId weights{};
    std::optional<TensorId> bias;
    std::optional<Mixing> folded; // the transform that the file has folded into the weights
};

/// Writes the unfused graph of one batch.
class BlockWriter : public Builder {
public:
    /// Recurrences keep their state after each of the last `snapshots` tokens.
    BlockWriter(OperandType operand_type, Graph residents, float epsilon, std::int64_t snapshots);

    /// Of each run of values that is as wide as the weight.
    TensorId norm(TensorId x, TensorId weight);
    TensorId linear(const Linear& linear, TensorId x, std::optional<TensorId> experts = {});
    TensorId look_up(const Linear& table, TensorId tokens);

    /// Of the batch's first token: an input, of which each device has its own.
    TensorId position_on(int device);
    Recurrence recurrence(TensorId state);

    [[nodiscard]] const std::vector<TensorId>& positions() const { return positions_; }
    [[nodiscard]] const std::vector<TensorId>& slots() const { return slots_; }

private:
    TensorId integers_on(int device, std::int64_t count, std::vector<TensorId>& made);

    float epsilon_;
    std::int64_t snapshots_;
    std::vector<TensorId> positions_;
    std::vector<TensorId> slots_;
    std::map<std::pair<TensorId, std::optional<TensorId>>, TensorId> mixed_; // by activation and signs
};

/// One device's heads or hidden units of a block. The shards' results are summed.
struct Shard {
    int device = 0;
    TensorId norm{};
    std::function<TensorId(BlockWriter& graph, TensorId normalised)> body;
    /// Takes the body's result to the width of the stream. From here on tokens are independent, so those
    /// whose results nobody wants are dropped before it.
    std::optional<Linear> output;
};

/// It has one shard, except under a tensor split.
using Block = std::vector<Shard>;

struct Layer {
    Block mixer; // of tokens: attention, or a recurrence
    Block feed_forward;
};

} // namespace fuselab::engine
