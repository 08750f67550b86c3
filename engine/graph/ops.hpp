// What each operation computes. A fused operation is a plain one with more of its optional parts filled in,
// so passes combine freely and a back end serves them all with one kernel template.
//
// Tensors are f32 and contiguous unless a comment says otherwise. An output shares no memory with anything
// that its operation reads, except as stated under "In place", and then exactly and only if it is read in no
// other role.
//
// An output marked "convertible" may also be q8_1 or f16, as if a Convert had followed.
//
// In a batch of up to `most_vector_tokens`, the bits of a token's results do not depend on the size of the
// batch. That is what makes drafts verified together equal to tokens decoded one by one.
#pragma once

#include "engine/graph/tensor.hpp"

#include <optional>
#include <variant>
#include <vector>

namespace fuselab::engine {

/// Up to this many tokens, the field calls a product a mat-vec.
inline constexpr std::int64_t most_vector_tokens = 8;

/// Row r of `output` is row `tokens[r]` of `table`.
struct Embed {
    TensorId table{};  // a weight of any type
    TensorId tokens{}; // i32, one a row
    TensorId output{};
};

/// x / sqrt(mean(x^2) + epsilon), then times `weight`.
struct Norm {
    float epsilon = 0;
    std::optional<TensorId> weight; // one row, as wide as the values that are normalised together
};

/// Normalises each run of `span` values: a whole row, or each head of it. In place: either output over either
/// input.
struct RmsNorm {
    /// `sum = input + addend` is written, and is what gets normalised.
    struct Add {
        TensorId addend{};
        TensorId sum{};
    };

    TensorId input{};
    std::optional<Add> add;
    std::int64_t span = 1;
    Norm norm;
    TensorId output{}; // convertible
};

enum class Function : std::uint8_t { add, mul, silu, gelu, softplus, sqr, scale, clamp, sigmoid };

/// One function of the running value x, as defined in functions.hpp.
struct Step {
    Function function = Function::add;
    /// For add and mul; may be a strided view. It is repeated along a row that its width divides, and down
    /// the rows if it has only one.
    std::optional<TensorId> operand;
    float a = 0; // scale: x * a + b;  clamp: to [a, b]
    float b = 0;
};

/// Applies the steps in order to each value. In place: over the input or an operand of the same shape.
struct Elementwise {
    TensorId input{}; // may be a strided view
    std::vector<Step> steps;
    TensorId output{};
};

/// Multiplies a row by `signs`, then each run of `span` values by the orthonormal Sylvester-Hadamard matrix:
/// y[i] = sum over j of (-1)^popcount(i & j) x[j] / sqrt(span). Without signs it is its own inverse.
struct Mixing {
    std::int64_t span = 1;         // a power of two
    std::optional<TensorId> signs; // a weight, one row as wide as the input

    bool operator==(const Mixing&) const = default;
};

/// In place: over the input.
struct Hadamard {
    TensorId input{};
    Mixing mixing;
    TensorId output{};        // convertible
    std::optional<Norm> norm; // applied to each whole row of the input first
};

/// Brings an activation to the type that a matrix product reads, q8_1 or f16, in the back end's own layout.
struct Convert {
    TensorId input{};
    TensorId output{};
};

/// output = weights x input + addend.
struct Product {
    TensorId weights{};
    std::optional<TensorId> addend; // of the output's shape, or one row of bias
    TensorId output{};
};

/// output = silu(gate x input) * (up x input).
struct GatedProduct {
    TensorId gate{};
    TensorId up{};
    TensorId output{}; // convertible
};

/// Multiplies each row of one activation by one or more weight matrices. In place: an output over its own
/// addend.
struct MatMul {
    /// Of the type that Backend::operand_type names, or f32, which the kernel then converts for itself.
    TensorId input{};
    std::optional<Norm> norm; // applied to each whole row of an f32 input first
    /// i32, a row of k expert numbers for each token. Output row `token * k + slot` then comes from that
    /// expert's matrix, and the input has either a row for each token or a row for each output row.
    std::optional<TensorId> experts;
    std::variant<std::vector<Product>, GatedProduct> products;
    std::optional<Mixing> mixing; // applied to each row of an f32 input, after the norm
};

/// Softmax over each row of logits, then its k largest, in falling order and the lower index first among
/// equals.
struct Route {
    TensorId logits{};
    bool renormalise = true; // scale the k weights to sum to 1
    TensorId experts{};      // i32, k wide, a row for each token
    TensorId weights{};      // 1 wide, k rows for each token
};

/// Output row r is the sum, in order, of the k input rows from `r * k`, each times its weight, then plus the
/// shared term, then plus `addend`. In place: over the addend.
struct SumRows {
    /// values * sigmoid(logit)
    struct Shared {
        TensorId values{}; // of the output's shape
        TensorId logit{};  // 1 wide, a row for each output row
    };

    TensorId input{};
    std::optional<TensorId> weights; // 1 wide, a row for each input row
    std::optional<TensorId> addend;  // of the output's shape
    TensorId output{};
    std::optional<Shared> shared;
};

/// down x (silu(gate x input) * (up x input)), for one matrix of each or for stacks of them.
struct FeedForward {
    TensorId gate{};
    TensorId up{};
    TensorId down{};
};

/// A block of experts from the router's logits on: Route, the chosen experts' feed-forward, and SumRows. In
/// place: nothing.
struct Experts {
    /// An expert that every token uses, weighted by sigmoid(logit).
    struct Shared {
        FeedForward matrices;
        TensorId logit{}; // 1 wide, a row for each token
    };

    TensorId input{};         // a row for each token
    std::optional<Norm> norm; // applied to each whole row of the input first
    TensorId logits{};
    std::int64_t chosen = 1;
    bool renormalise = true;
    FeedForward stacks;
    std::optional<Shared> shared;
    std::optional<TensorId> addend; // of the output's shape; often the input itself
    TensorId output{};
};

/// The index of the largest value of each row, the lowest among equals. Always an index, even among NaNs.
struct ArgMax {
    TensorId input{};
    TensorId output{}; // i32, one a row
};

/// Which two values of a head turn together.
enum class Pairing : std::uint8_t {
    adjacent, // 2i and 2i + 1
    halves,   // i and i + pairs
};

/// Turns pair i of each head in row r by `(position + r) * frequencies[i]` radians, a product rounded to f32,
/// and scales it by `magnitude`. Values past the last pair pass through.
struct Rotation {
    TensorId position{};    // one i32
    TensorId frequencies{}; // a weight, one row of `pairs` values, with any context scaling already applied
    std::int64_t head_width = 1;
    Pairing pairing = Pairing::adjacent;
    float magnitude = 1;
};

/// In place: over the input.
struct Rope {
    TensorId input{};
    Rotation rotation;
    TensorId output{};
};

/// Writes row r of the input to row `position + r` of a cache (f16, q8_0 or q4_0).
struct Store {
    TensorId input{};
    TensorId position{};
    TensorId cache{};
};

/// The projections of the new tokens, before the heads of the first two are normalised and rotated.
struct Projections {
    TensorId query{};
    TensorId key{};
    TensorId value{};
    std::optional<Norm> query_norm;
    std::optional<Norm> key_norm;
    Rotation rotation;
    /// Spans of Hadamard transforms with no signs, which divide a head; 1 changes nothing. They spread
    /// outliers over the blocks of a quantized cache.
    std::int64_t key_mixing = 1; // of queries and keys, once rotated
    std::int64_t value_mixing = 1;
};

/// Both of one type.
struct KvCache {
    TensorId keys{};
    TensorId values{};
};

/// Rotates queries and keys, and stores keys and values. In place: `rotated_query` over the query.
struct RopeStore {
    Projections projections;
    KvCache cache;
    TensorId rotated_query{};
};

/// Causal grouped-query attention: row r attends to cache rows 0 to `position + r`, with scores times
/// `scale`.
struct Attention {
    /// Rotated queries; or, for a single token, projections that the kernel first treats as RopeStore would.
    std::variant<TensorId, Projections> query;
    KvCache cache;
    TensorId position{};
    std::int64_t head_width = 1;
    float scale = 1;
    TensorId output{};              // convertible
    std::int64_t output_mixing = 1; // the span of a Hadamard transform of the result, which divides a head
    std::optional<TensorId> gate;   // of the output's shape: the result is then multiplied by sigmoid(gate)
};

/// What a recurrence remembers. Each row of `state` is a snapshot, and `slots` says which rows an evaluation
/// uses, so that a reset, a checkpoint or a rollback copies nothing.
///
/// The recurrence starts from row `slots[0]`, or from zeros if that is -1. With k more slots, the state after
/// each of the last k tokens goes to rows `slots[1]` to `slots[k]`. All k + 1 rows differ: none is both read
/// and written.
struct Recurrence {
    TensorId state{}; // f32; the order within a row is the back end's own
    TensorId slots{}; // i32, an input: one row of 1 + k, where k is at most the tokens and most_vector_tokens
};

/// Channel c of token t becomes the sum over j of `taps[c][j] * x[t - (n - 1) + j][c]`, for n taps.
struct Convolution {
    TensorId taps{};    // a weight, n wide, a row for each channel
    Recurrence history; // the last n - 1 rows of x
};

/// In place: nothing.
struct Convolve {
    TensorId input{};
    Convolution convolution;
    TensorId output{};
};

/// Which of K key heads serves value head i of V.
enum class Sharing : std::uint8_t {
    tiled,   // i % K
    grouped, // i / (V / K)
};

/// The gated delta rule. Each value head has a square matrix S, and for each token in turn:
///
///     S = exp(decay) S;   S += strength (v - S k) k^T;   output = S q / sqrt(head_width)
///
/// where q and k have each been divided by sqrt(their sum of squares + epsilon). In place: nothing.
struct DeltaNet {
    /// decay = rate * softplus(decay + bias), and strength = sigmoid(strength).
    struct Gates {
        TensorId bias{}; // weights, one row of V
        TensorId rate{};
    };

    /// Each head of the result is normalised, then multiplied by silu(gate).
    struct GatedNorm {
        Norm norm;
        TensorId gate{}; // of the output's shape
    };

    TensorId input{};    // K query heads, K key heads, then V value heads
    TensorId decay{};    // V wide
    TensorId strength{}; // V wide
    std::int64_t head_width = 1;
    std::int64_t key_heads = 1;
    Sharing sharing = Sharing::tiled;
    float epsilon = 0;
    Recurrence memory;                      // every head's S
    TensorId output{};                      // V heads; convertible
    std::optional<Convolution> convolution; // the input first goes through it and silu; it has the same slots
    std::optional<Gates> gates;
    std::optional<GatedNorm> gated_norm;
};

/// Carries a tensor of any activation type to another device; the only operation that spans two.
struct Copy {
    TensorId input{};
    TensorId output{};
};

/// Sums, in order, the partial results that a tensor split has copied to this device, then adds `addend`.
/// In place: over a part or the addend.
struct AllReduce {
    std::vector<TensorId> parts;
    std::optional<TensorId> addend; // of the output's shape
    TensorId output{};
};

using Op = std::variant<Embed, RmsNorm, Elementwise, Convert, MatMul, Route, SumRows, Rope, Store, RopeStore,
                        Attention, Copy, AllReduce, Hadamard, Experts, ArgMax, Convolve, DeltaNet>;

} // namespace fuselab::engine
