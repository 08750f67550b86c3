// How far two honest computations of the same logits may lie apart. docs/checks.md has the measurements.
#pragma once

#include "bench/checks/options.hpp"
#include "bench/checks/pairing.hpp"

namespace fuselab::bench {

struct Tolerance {
    // Of final logits, in units of the spread (standard deviation) of the base's in that row, so that one set
    // of limits serves flat random models and sharp trained ones.
    double typical_error = 0; // the median, over any `rows_per_window` rows, of a row's root mean square
    double largest_error = 0; // of any one logit
    double near_tie = 0;      // how far below the base's best logit a token may lie

    // Of a piece of the model, in units of what it adds to the residual stream.
    double piece_error = 0; // a median likewise
    double piece_gain = 0;  // the mean over all pieces of a kind

    bool has_experts = false;
    bool exact = false;

    [[nodiscard]] Tolerance times(double factor) const;

    /// Where this many layers are each held to their own limit, the final logits need only stay within what
    /// so many roundings can add up to.
    [[nodiscard]] Tolerance compounded_over(int layers) const;

    /// For a row that has too few neighbours to take a median with.
    [[nodiscard]] double row_error() const { return (has_experts ? 8 : 3) * typical_error; }

    /// How many of these rows may pass the last two limits. A rounding can send a token to another expert,
    /// and that row then differs as much as a wrong one.
    [[nodiscard]] int strays_among(int rows) const { return has_experts ? 2 + rows / 20 : 0; }
};

inline constexpr int rows_per_window = 16;

inline constexpr std::size_t fewest_typical_rows = 8;

/// How many times as far off as the base is from itself the patch may be, and still pass for noise.
inline constexpr double noise_allowance = 3;

inline constexpr Tolerance one_engine_tolerance{
    .typical_error = 0.10, .largest_error = 2, .near_tie = 0.4, .piece_error = 0.08, .piece_gain = 0.002};
inline constexpr double two_engines_factor = 1.5;

/// Whatever the parity. `loaded` is the base's reply to `load`.
Tolerance usual_tolerance(const Pairing& pairing, const Properties& loaded);

Tolerance tolerance_for(const Pairing& pairing, const Properties& loaded, const CheckOptions& options);

} // namespace fuselab::bench
