// The weights and states of a model, which stay on their devices from one evaluation to the next.
#pragma once

#include "engine/formats/gguf/parse.hpp"
#include "engine/graph/graph.hpp"

#include <cstddef>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

namespace fuselab::engine {

struct Range {
    std::int64_t first = 0;
    std::int64_t count = 0;

    auto operator<=>(const Range&) const = default;
};

/// Laid end to end, in this order.
using Ranges = std::vector<Range>;

/// The part of each matrix of a tensor that one device holds. No ranges stand for all.
struct Slice {
    Ranges rows;
    Ranges columns; // whole blocks

    auto operator<=>(const Slice&) const = default;
};

/// Where a weight's bytes are on the host, in GGUF's layout.
struct WeightSource {
    TensorId id{};
    GgufTensor whole;
    Slice slice; // with at least one range of each kind, and none that could be joined

    /// Whether strides alone describe it.
    [[nodiscard]] bool in_one_piece() const { return slice.rows.size() == 1 && slice.columns.size() == 1; }

    [[nodiscard]] const std::byte* address(std::int64_t row, std::int64_t column) const {
        return whole.data + row * whole.row_bytes() + bytes_of(whole.type, column);
    }

    /// A copy with no gaps.
    [[nodiscard]] std::vector<std::byte> gathered() const;
};

class Residents {
public:
    /// The same slice on the same device is declared once, so tied embeddings share their memory.
    TensorId weight(const GgufTensor& whole, int device, const Slice& slice = {});

    /// A row of values that are not in the file, kept here, for use with weight().
    GgufTensor computed(std::string name, std::vector<float> values);

    TensorId state(std::string name, DataType type, std::int64_t width, std::int64_t rows, int device);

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
