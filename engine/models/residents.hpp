// The weights and caches of a model, which stay on their devices from one evaluation to the next.
#pragma once

#include "engine/formats/gguf/parse.hpp"
#include "engine/graph/graph.hpp"

#include <cstddef>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

namespace fuselab::engine {

/// Where a weight's bytes are on the host, in GGUF's layout.
struct WeightSource {
    TensorId id{};
    const std::byte* data = nullptr;
    std::size_t row_stride_bytes = 0;
    std::size_t matrix_stride_bytes = 0;
};

struct Range {
    std::int64_t first = 0;
    std::int64_t count = 0;

    auto operator<=>(const Range&) const = default;
};

/// The part of each matrix of a tensor that one device holds; all of it by default.
struct Slice {
    std::optional<Range> rows;
    std::optional<Range> columns; // whole blocks

    auto operator<=>(const Slice&) const = default;
};

class Residents {
public:
    /// The same slice on the same device is declared once, so tied embeddings share their memory.
    TensorId weight(const GgufTensor& whole, int device, const Slice& slice = {});

    /// A row of values that are not in the file, kept here, for use with weight().
    GgufTensor computed(std::string name, std::vector<float> values);

    TensorId cache(std::string name, DataType type, std::int64_t width, std::int64_t positions, int device);

    /// It has no nodes. Every graph of the model starts from it, so a resident has one id in all of them.
    [[nodiscard]] const Graph& graph() const { return graph_; }
    [[nodiscard]] const std::vector<WeightSource>& sources() const { return sources_; }

private:
    Graph graph_;
    std::vector<WeightSource> sources_;
    std::map<std::tuple<std::string, int, Slice>, TensorId> declared_;
    std::vector<std::shared_ptr<const std::vector<float>>> computed_;
};

} // namespace fuselab::engine
