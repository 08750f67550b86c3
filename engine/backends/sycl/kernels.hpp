// The arguments of each SYCL kernel: plain values that pass from the back end to the module, and on to a
// device.
#pragma once

#include "engine/graph/ops.hpp"

#include <array>
#include <variant>

namespace fuselab::engine::oneapi {

/// 32 values of a q8_1 activation. Value i is `scale * codes[i]`.
struct alignas(8) Activation {
    std::array<std::int8_t, 32> codes;
    float scale;
};

static_assert(sizeof(Activation) == layout_of(DataType::q8_1).block_bytes);

/// Rows as GGUF stores them, in q4_0, q8_0 or q6_k.
struct Matrix {
    const std::byte* blocks = nullptr;
    DataType type = DataType::q4_0;
    std::int64_t width = 0;
    std::int64_t rows = 0;
};

struct GetRows {
    Matrix table;
    const std::int32_t* tokens = nullptr;
    std::int64_t count = 0;
    float* output = nullptr;
};

struct Normalise {
    const float* input = nullptr;
    const float* addend = nullptr; // null, or with `sum`
    float* sum = nullptr;
    const float* weight = nullptr; // may be null
    float epsilon = 0;
    std::int64_t span = 0;
    std::int64_t spans = 0;
    float* output = nullptr;
};

/// Rows `stride` values apart. A stride of 0 repeats one row.
struct StridedRows {
    const float* values = nullptr;
    std::int64_t width = 1;
    std::int64_t stride = 0;
};

struct ApplyFunction {
    Function function = Function::add;
    StridedRows input;
    StridedRows operand; // for add and mul
    float a = 0;
    float b = 0;
    std::int64_t rows = 0;
    float* output = nullptr;
};

struct Quantize {
    const float* input = nullptr;
    std::int64_t blocks = 0;
    Activation* output = nullptr;
};

/// Which matrix of a stack and which row of the input give each row of a product's output.
struct Choice {
    const std::int32_t* experts = nullptr; // null for one matrix
    std::int64_t outputs_per_input = 1;
};

struct Multiply {
    static constexpr std::int64_t most_vector_tokens = 4;

    Matrix weights;
    const std::byte* up = nullptr; // when set, a second matrix like `weights`, which is then the gate
    const Activation* input = nullptr;
    std::int64_t tokens = 0; // rows of the output
    float* output = nullptr;
    Choice choice;

    [[nodiscard]] bool by_vectors() const {
        return tokens <= most_vector_tokens || choice.experts != nullptr;
    }
};

struct MultiplyFloats {
    const float* weights = nullptr;
    std::int64_t width = 0;
    std::int64_t rows = 0;
    const float* input = nullptr;
    std::int64_t tokens = 0; // rows of the output
    float* output = nullptr;
    Choice choice;
};

/// The largest values of each row, in falling order.
struct ChooseLargest {
    const float* input = nullptr;
    std::int64_t width = 0;
    std::int64_t rows = 0;
    std::int64_t chosen = 1;
    std::int32_t* indices = nullptr;
    float* shares = nullptr; // of a softmax; may be null
    bool renormalise = false;
};

struct SumExperts {
    const float* input = nullptr;
    const float* weights = nullptr; // this and the next three may be null
    const float* shared = nullptr;
    const float* shared_logit = nullptr;
    const float* addend = nullptr;
    std::int64_t terms = 0;
    std::int64_t width = 0;
    std::int64_t rows = 0;
    float* output = nullptr;
};

/// A Recurrence.
struct Snapshots {
    float* state = nullptr;
    std::int64_t width = 0;
    const std::int32_t* slots = nullptr;
    std::int64_t count = 0; // that are written
};

struct ConvolveRows {
    const float* input = nullptr;
    const float* taps = nullptr;
    std::int64_t tap_count = 0;
    std::int64_t channels = 0;
    std::int64_t tokens = 0;
    Snapshots history;
    float* output = nullptr;
};

struct DeltaRule {
    static constexpr std::int64_t head_width = 128;

    const float* input = nullptr;
    const float* decay = nullptr;
    const float* strength = nullptr;
    std::int64_t key_heads = 0;
    std::int64_t heads = 0;
    Sharing sharing = Sharing::tiled;
    float epsilon = 0;
    std::int64_t tokens = 0;
    Snapshots memory;
    float* output = nullptr;
};

struct Rotate {
    const float* input = nullptr;
    const std::int32_t* position = nullptr;
    const float* frequencies = nullptr;
    std::int64_t pairs = 0;
    Pairing pairing = Pairing::adjacent;
    float magnitude = 1;
    std::int64_t head_width = 0;
    std::int64_t heads = 0;
    std::int64_t tokens = 0;
    float* output = nullptr;
};

struct StoreRows {
    const float* input = nullptr;
    const std::int32_t* position = nullptr;
    std::int64_t width = 0;
    std::int64_t tokens = 0;
    std::byte* cache = nullptr; // f16, a row for each position
};

struct Attend {
    static constexpr std::int64_t widest_head = 256;

    const float* query = nullptr;
    const std::byte* keys = nullptr;
    const std::byte* values = nullptr;
    const std::int32_t* position = nullptr;
    float scale = 1;
    std::int64_t head_width = 0;
    std::int64_t heads = 0;
    std::int64_t kv_heads = 0;
    std::int64_t tokens = 0;
    float* output = nullptr;
};

struct SumParts {
    static constexpr std::size_t most_parts = 16;

    std::array<const float*, most_parts> parts{};
    std::size_t count = 0;
    std::int64_t values = 0;
    float* output = nullptr;
};

using Kernel = std::variant<GetRows, Normalise, ApplyFunction, Quantize, Multiply, Rotate, StoreRows, Attend,
                            SumParts, MultiplyFloats, ChooseLargest, SumExperts, ConvolveRows, DeltaRule>;

} // namespace fuselab::engine::oneapi
