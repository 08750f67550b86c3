// A tensor of a graph: a shape, a type and a purpose. It has no address until the graph is planned.
#pragma once

#include "engine/formats/data_type.hpp"

#include <cstdint>
#include <optional>
#include <string>

namespace fuselab::engine {

/// An index into Graph::tensors.
enum class TensorId : std::int32_t {};

constexpr std::size_t index_of(TensorId id) {
    return static_cast<std::size_t>(id);
}

enum class Role : std::uint8_t {
    weight,  // constant, shared by every graph of a model, in the back end's own layout
    state,   // a KV cache, or in f32 a recurrence: outlives an evaluation, in the back end's layout
    input,   // written by the host before each evaluation
    output,  // read by the host after it
    scratch, // lives from the node that writes it to the last one that reads it
    view,    // some rows of another tensor
};

/// Row r of the view is row `first_row + r * row_step` of `source`, which is not itself a view.
struct View {
    TensorId source{};
    std::int64_t first_row = 0;
    std::int64_t row_step = 1;
};

/// `rows` rows of `width` adjacent values. An activation has a row for each token (a "column" of a mat-vec);
/// a weight matrix, a row for each output; a cache, a row for each position.
struct Tensor {
    std::string name;
    DataType type = DataType::f32;
    std::int64_t width = 1;
    std::int64_t rows = 1;
    std::int64_t matrices = 1; // more than one only in a stack of experts
    Role role = Role::scratch;
    int device = 0; // an index into Backend::devices()
    std::optional<View> view;

    [[nodiscard]] std::int64_t values() const { return width * rows * matrices; }
    [[nodiscard]] std::size_t bytes() const { return bytes_of(type, values()); }
    [[nodiscard]] bool contiguous() const { return !view || view->row_step == 1 || rows == 1; }

    /// Values from the start of one row to the start of the next.
    [[nodiscard]] std::int64_t row_stride() const { return view ? width * view->row_step : width; }
};

inline bool same_shape(const Tensor& a, const Tensor& b) {
    return a.width == b.width && a.rows == b.rows && a.matrices == b.matrices;
}

} // namespace fuselab::engine
