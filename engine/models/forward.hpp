// The unfused graph of one forward pass of a model.
#pragma once

#include "engine/backends/backend.hpp"
#include "engine/models/model.hpp"

#include <map>
#include <optional>
#include <vector>

namespace fuselab::engine {

/// The tokens whose logits are computed.
enum class Logits : std::uint8_t { none, last, all };

/// Which stack of the model runs.
enum class Stage : std::uint8_t { trunk, draft };

/// After which blocks the residual stream goes to the host, which gives another in its place. With that, each
/// piece of a model can be checked on its own.
struct Cuts {
    bool after_mixer = false;
    bool after_feed_forward = false;

    auto operator<=>(const Cuts&) const = default;
};

/// All that a graph depends on: the tokens themselves, their position and the slots are inputs.
struct Batch {
    std::int64_t tokens = 1;
    Logits logits = Logits::last;
    bool greedy = false;        // the host gets the index of each row's largest logit, and not the row
    std::int64_t snapshots = 1; // of the recurrent state, after each of this many last tokens
    Stage stage = Stage::trunk;
    Cuts cuts;

    auto operator<=>(const Batch&) const = default;
};

/// The tensors through which the host talks to a forward pass.
struct Ports {
    TensorId tokens{};
    std::vector<TensorId> positions;  // of the first token, once for each device that attends
    std::vector<TensorId> slots;      // once for each device that has a recurrence
    std::optional<TensorId> previous; // for a draft: the hidden state before each token
    std::optional<TensorId> logits;
    std::optional<TensorId> choices;
    /// In a model that drafts: from the trunk, every token's hidden state; from a draft, those that have
    /// logits.
    std::optional<TensorId> hidden;
    std::optional<TensorId> replacement; // of the stream, at every cut
    std::map<int, TensorId> cuts; // by block, two to a layer; in the last layer, the rows that have logits
};

struct Forward {
    Graph graph;
    Ports ports;
};

const Stack& stack_of(const Model& model, Stage stage);

Forward build_forward(const Model& model, Batch batch, const Backend& backend);

} // namespace fuselab::engine
