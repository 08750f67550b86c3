// Evaluating a model in pieces, so that no error is handed on from one piece to the next. At a cut the
// residual stream is recorded, and then replaced by values that depend on the tokens alone. Every piece thus
// gets the same input in both arms, and the arms need not know of each other.
//
// Blocks are numbered through the model: 2n is the attention (or recurrence) of layer n, and 2n + 1 its
// feed-forward network.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <ostream>
#include <span>
#include <string_view>
#include <vector>

namespace fuselab::bench {

/// After what the stream is cut. A fusion that spans one kind of cut still fires under the other.
enum class Cut { block, attention, layer };

constexpr std::array<std::string_view, 3> names_of(Cut) {
    return {"block", "attention", "layer"};
}

std::optional<Cut> cut_named(std::string_view name);

constexpr bool is_feed_forward(int block) {
    return block % 2 == 1;
}

constexpr bool cuts_after(Cut cut, int block) {
    return cut == Cut::block || (cut == Cut::layer) == is_feed_forward(block);
}

/// A row is recorded as this many sums, of the values whose indices are equal modulo it. That keeps the size
/// of an error wherever it lies, and no kernel's tile is a multiple of this prime.
inline constexpr int fold_width = 251;

/// What one request saw at its cuts.
class CutRecord {
public:
    explicit CutRecord(std::int64_t tokens) : tokens_(tokens) {}

    /// Before each evaluation. `first` is the place of its first token in the record; a prefix has none.
    void begin(std::span<const std::int32_t> tokens, std::optional<std::int64_t> first);

    [[nodiscard]] bool is_recording() const { return first_.has_value(); }
    [[nodiscard]] std::int64_t evaluated_tokens() const { return std::ssize(evaluated_); }

    // A last layer may compute only the rows whose logits are wanted. So `rows` below are an evaluation's
    // last.

    /// What replaces the stream at every cut of this evaluation: a row for each token.
    std::span<const float> replacement(std::int64_t width);

    /// The stream after `block`. What is kept is that which the piece has added to its input.
    void add_stream(int block, std::span<const float> rows, std::int64_t width);
    void add_logits(std::int64_t token, std::span<const float> row);

    /// After which the stream was cut.
    [[nodiscard]] std::vector<int> blocks() const;
    [[nodiscard]] std::int64_t rows() const { return (std::ssize(streams_) + 1) * tokens_; }

    /// A folded row for each token, for one cut after another and then for the logits. A row that was not
    /// computed is all zeros.
    void write(std::ostream& file) const;

private:
    std::int64_t tokens_;
    std::vector<std::int32_t> evaluated_;
    std::optional<std::int64_t> first_;
    std::vector<float> replacement_; // empty until this evaluation needs it
    std::map<int, std::vector<float>> streams_;
    std::vector<float> logits_ = std::vector<float>(tokens_ * fold_width);
};

} // namespace fuselab::bench
