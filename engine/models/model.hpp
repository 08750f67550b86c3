// A model laid out over devices: every weight and cache as a tensor, with the part of the file that fills it.
// Nothing is allocated or read yet.
#pragma once

#include "engine/formats/gguf/gguf_file.hpp"
#include "engine/models/hyperparameters.hpp"
#include "engine/models/residents.hpp"
#include "engine/plan/split.hpp"

#include <optional>
#include <vector>

namespace fuselab::engine {

struct Linear {
    TensorId weights{};
    std::optional<TensorId> bias;
};

/// One device's heads of a layer.
struct AttentionShard {
    int device = 0;
    TensorId norm{};
    Linear query;
    Linear key;
    Linear value;
    Linear output;
    std::optional<TensorId> query_norm;
    std::optional<TensorId> key_norm;
    TensorId frequencies{};
    KvCache cache;
};

/// One device's hidden units of a layer, of every expert if there is a router.
struct FeedForwardShard {
    int device = 0;
    TensorId norm{};
    std::optional<TensorId> router;
    Linear gate;
    Linear up;
    Linear down;
};

/// Each block has one shard, except under a tensor split.
struct Layer {
    std::vector<AttentionShard> attention;
    std::vector<FeedForwardShard> feed_forward;
};

struct Model {
    Hyperparameters sizes;
    std::int64_t vocabulary = 0;
    float rope_magnitude = 1;
    TensorId embedding{};
    std::vector<Layer> layers;
    TensorId output_norm{};
    Linear output;
    Residents residents;
};

struct Layout {
    std::int64_t context = 4096; // positions in the cache
    DataType cache_type = DataType::f16;
    Split split;
};

/// Throws an unsupported Error for any but f16, q8_0 and q4_0.
DataType parse_cache_type(std::string_view name);

/// The model points into `file`. Throws a bad_input Error that names what the file lacks, or what it needs
/// that the engine lacks.
Model lay_out_model(const GgufFile& file, const Layout& layout, std::size_t devices);

} // namespace fuselab::engine
