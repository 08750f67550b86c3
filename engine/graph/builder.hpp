// Writes an unfused graph a line for each operation, working out the shape and device of every result.
#pragma once

#include "engine/graph/graph.hpp"

#include <functional>
#include <string>
#include <string_view>

namespace fuselab::engine {

/// Which experts each token uses, and how much of each.
struct Routing {
    TensorId experts{};
    TensorId weights{};
};

class Builder {
public:
    /// Answers as Backend::operand_type does.
    using OperandType = std::function<DataType(const Tensor& weights, std::int64_t tokens)>;

    /// Goes on from `start`, which may hold the weights and caches of a model.
    explicit Builder(OperandType operand_type, Graph start = {});

    [[nodiscard]] const Tensor& operator[](TensorId id) const { return graph_[id]; }

    /// Starts the name of every later result: "blk.0.attn".
    void enter(std::string scope);

    TensorId declare(Tensor tensor);
    TensorId input(std::int64_t width, std::int64_t rows, DataType type = DataType::f32, int device = 0);
    TensorId view(TensorId source, std::int64_t first_row, std::int64_t rows, std::int64_t row_step = 1);

    /// Has the host read this result.
    TensorId output(TensorId result);

    TensorId embed(TensorId table, TensorId tokens);

    /// Of each whole row, unless `span` is given.
    TensorId rms_norm(TensorId x, float epsilon, std::optional<std::int64_t> span = {});

    TensorId apply(TensorId x, const Step& step);
    TensorId add(TensorId x, TensorId y) { return apply(x, {Function::add, y}); }
    TensorId mul(TensorId x, TensorId y) { return apply(x, {Function::mul, y}); }
    TensorId silu(TensorId x) { return apply(x, {Function::silu}); }
    TensorId sigmoid(TensorId x) { return apply(x, {Function::sigmoid}); }
    TensorId hadamard(TensorId x, std::int64_t span);
    TensorId arg_max(TensorId x);

    /// The product, after a Convert of its own if the back end wants one.
    TensorId matmul(TensorId weights, TensorId x, std::optional<TensorId> experts = {});

    Routing route(TensorId logits, std::int64_t chosen, bool renormalise = true);
    TensorId sum_rows(TensorId x, std::int64_t rows_in_each);
    TensorId rope(TensorId x, const Rotation& rotation);
    void store(TensorId x, TensorId position, TensorId cache);
    TensorId attention(TensorId query, KvCache cache, TensorId position, std::int64_t head_width,
                       float scale);

    TensorId convolve(TensorId x, const Convolution& convolution);

    /// Gives the operation its output.
    TensorId delta_net(DeltaNet op);

    /// `x` itself if it is there already.
    TensorId copy(TensorId x, int device);

    /// Copies the parts to a device and sums them there.
    TensorId all_reduce(const std::vector<TensorId>& parts, int device);

    /// A result for an operation that the caller makes and then appends.
    TensorId result(std::string_view name, std::int64_t width, std::int64_t rows, int device = 0,
                    DataType type = DataType::f32);
    void append(Op op);

    /// The graph, validated, less the nodes on which no output and no state depends.
    Graph finish();

private:
    TensorId result_like(std::string_view name, TensorId model);

    OperandType operand_type_;
    Graph graph_;
    std::string scope_;
};

} // namespace fuselab::engine
