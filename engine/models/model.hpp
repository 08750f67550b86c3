// A model laid out over devices: every weight and state as a tensor, with the part of the file that fills it.
// Nothing is allocated or read yet.
#pragma once

#include "engine/formats/gguf/gguf_file.hpp"
#include "engine/models/blocks/block.hpp"
#include "engine/models/blocks/layout.hpp"
#include "engine/models/blocks/residents.hpp"
#include "engine/models/file/hyperparameters.hpp"

#include <optional>
#include <vector>

namespace fuselab::engine {

/// From tokens to logits. The embedding is beside the first layer, and the output, in one piece, beside the
/// last.
struct Stack {
    Linear embedding;
    std::int64_t first_layer = 0; // as the file counts
    std::vector<Layer> layers;
    TensorId output_norm{};
    Linear output;
    std::vector<TensorId> states; // caches and recurrences: each evaluation advances every one
};

/// The multi-token prediction block. At position p it takes token p and the hidden state of position p - 1,
/// which is the trunk's normalised last result or else its own, and predicts token p + 1.
struct Mtp {
    TensorId embedding_norm{};
    TensorId hidden_norm{};
    Linear from_embedding; // the two halves of one matrix
    Linear from_hidden;
    Stack stack;
};

struct Model {
    Hyperparameters sizes;
    std::int64_t vocabulary = 0;
    Stack trunk;
    std::optional<Mtp> mtp; // only if the layout asks for drafts
    Residents residents;

    /// Whether some state is more than a list of what each position left.
    [[nodiscard]] bool is_recurrent() const;
};

/// The model points into `file`. Throws a bad_input Error that names what the file lacks, or what it needs
/// that the engine lacks.
Model lay_out_model(const GgufFile& file, const Layout& layout, std::size_t devices);

} // namespace fuselab::engine
