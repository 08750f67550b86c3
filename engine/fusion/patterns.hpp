// Pieces of patterns that several passes look for.
#pragma once

#include "engine/fusion/dataflow.hpp"

#include <optional>
#include <vector>

namespace fuselab::engine {

/// A node that is a lone add or mul, seen from one of its two operands.
struct Binary {
    NodeId node = 0;
    TensorId one{};
    TensorId other{};
    TensorId output{};
};

/// Both ways round where the operands have one shape, one way where the second is repeated, and otherwise
/// empty.
std::vector<Binary> binary_at(const Dataflow& flow, NodeId node, Function function);

/// The same, of the node that writes `result`.
std::vector<Binary> binary_giving(const Dataflow& flow, TensorId result, Function function);

/// The first add that reads `value`, seen from it.
std::optional<Binary> add_after(const Dataflow& flow, TensorId value);

/// The node that gives `result` by this one function of one value.
Found<Elementwise> unary_giving(const Dataflow& flow, TensorId result, Function function);

/// output = value * function(gate)
struct Gated {
    TensorId value{};
    TensorId gate{};
    TensorId output{};
    std::vector<NodeId> nodes;
};

std::vector<Gated> gated_at(const Dataflow& flow, NodeId mul, Function function);

/// output = sum + values * sigmoid(logit), with a logit for each row.
struct SharedTerm {
    SumRows::Shared term;
    TensorId output{};
    std::vector<NodeId> nodes; // the add is last
};

std::optional<SharedTerm> shared_term_after(const Dataflow& flow, TensorId sum);

/// An RmsNorm and the Mul after it, as one operation.
struct WeightedNorm {
    NodeId norm = 0;
    NodeId mul = 0;
    RmsNorm fused;
};

std::optional<WeightedNorm> weighted_norm_ending_at(const Dataflow& flow, NodeId mul);

/// A norm, with or without a Mul, that a reader of its result could apply for itself.
struct Prologue {
    TensorId input{};
    Norm norm;
    std::vector<NodeId> nodes;
};

/// The norm of each `span` values that gives `result`.
std::optional<Prologue> norm_giving(const Dataflow& flow, TensorId result, std::int64_t span);

/// A Hadamard transform with nothing fused into it.
Found<Hadamard> plain_hadamard_giving(const Dataflow& flow, TensorId result);

/// A transform together with the Mul by signs before it, if there is one.
struct SignedHadamard {
    Hadamard fused;
    std::vector<NodeId> nodes;
};

SignedHadamard with_signs(const Dataflow& flow, Found<Hadamard> transform);

/// The matrix of an operation that is one product, with nothing before it and nothing added.
std::optional<TensorId> lone_matrix(Found<MatMul> op);

/// Two such products of one activation, of which silu(gate) * up is taken.
struct GatedPair {
    Found<MatMul> gate;
    Found<MatMul> up;
    TensorId output{};
    std::vector<NodeId> nodes;
};

std::optional<GatedPair> gated_pair_ending_at(const Dataflow& flow, NodeId mul);

/// The f32 activation that a product reads, directly or through a Convert.
TensorId activation_of(const Dataflow& flow, const MatMul& product);

/// The products that read an activation, directly or through a Convert, in order.
std::vector<Found<MatMul>> products_of(const Dataflow& flow, TensorId activation);

/// Adds to the removed nodes each Convert whose readers the rewrite leaves with no use for it.
void remove_idle_converts(const Dataflow& flow, Rewrite& rewrite);

} // namespace fuselab::engine
