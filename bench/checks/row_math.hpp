// The arithmetic on rows of logits. Minus infinity is a masked token, and is left out.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace fuselab::bench {

using Row = std::span<const float>;

/// No NaN and no plus infinity, and some token that is not masked.
bool is_sound(Row row);

/// Errors are in units of the base's spread, and ignore a shift of the whole row, which no sampler sees.
struct RowDifference {
    bool identical = true; // bit for bit
    bool same_top = true;
    double error = 0; // root mean square
    double largest_error = 0;
    double largest_difference = 0; // in logits, as they are
    double divergence = 0;         // Kullback-Leibler, of the patch from the base, in nats
};

/// Both rows must be sound and of one length.
RowDifference difference(Row base, Row patch);

/// Of what a piece of the model added to the residual stream, in units of the base's result.
struct PieceDifference {
    double error = 0;      // infinite where the patch's row alone is not finite
    double gain = 0;       // the part of the error that lies along the result: 0.01 for one that is 1% larger
    double size_ratio = 1; // the patch's to the base's
};

PieceDifference piece_difference(Row base, Row patch);

/// The value that this share of them lies below. There must be one at least.
double quantile(std::vector<double> values, double share);

/// How far a token lies below the row's best, in units of the row's spread. Infinite when it is not in the
/// row.
double shortfall(Row row, std::size_t token);

/// Minus the log of the token's probability.
double surprise(Row row, std::size_t token);

} // namespace fuselab::bench
