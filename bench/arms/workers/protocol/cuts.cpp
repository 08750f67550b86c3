#include "bench/arms/workers/protocol/cuts.hpp"

#include "bench/arms/workers/protocol/timed_work.hpp"

#include <algorithm>

namespace fuselab::bench {
namespace {

/// Uniform within 1/32 of zero, about the size of an embedding: small enough for a norm's epsilon to show,
/// and for a block's own result not to drown in it.
float replacement_value(std::int32_t token, std::int64_t column) {
    const std::uint64_t bits = splitmix64((static_cast<std::uint64_t>(token) << 32U) + column);
    return static_cast<float>(static_cast<std::int64_t>(bits >> 48U) - 32768) / (1 << 20);
}

void fold_into(float* sums, std::span<const float> row) {
    for (std::size_t first = 0; first < row.size(); first += fold_width) {
        const std::size_t count = std::min<std::size_t>(fold_width, row.size() - first);
        for (std::size_t index = 0; index < count; ++index) {
            sums[index] += row[first + index];
        }
    }
}

} // namespace

std::optional<Cut> cut_named(std::string_view name) {
    constexpr auto names = names_of(Cut{});
    const auto index = std::ranges::find(names, name) - names.begin();
    return index < std::ssize(names) ? std::optional(static_cast<Cut>(index)) : std::nullopt;
}

void CutRecord::begin(std::span<const std::int32_t> tokens, std::optional<std::int64_t> first) {
    evaluated_.assign(tokens.begin(), tokens.end());
    first_ = first;
    replacement_.clear();
}

std::span<const float> CutRecord::replacement(std::int64_t width) {
    if (replacement_.empty()) {
        replacement_.reserve(evaluated_.size() * width);
        for (const std::int32_t token : evaluated_) {
            for (std::int64_t column = 0; column < width; ++column) {
                replacement_.push_back(replacement_value(token, column));
            }
        }
    }
    return replacement_;
}

void CutRecord::add_stream(int block, std::span<const float> rows, std::int64_t width) {
    std::vector<float>& folded = streams_.try_emplace(block, tokens_ * fold_width).first->second;
    const bool follows_a_cut = block != streams_.begin()->first;
    const std::span<const float> input = replacement(width).last(rows.size());
    const std::int64_t count = std::ssize(rows) / width;
    std::vector<float> added(width);
    for (std::int64_t row = 0; row < count; ++row) {
        for (std::int64_t column = 0; column < width; ++column) {
            added[column] = rows[row * width + column] - (follows_a_cut ? input[row * width + column] : 0);
        }
        fold_into(&folded.at((*first_ + evaluated_tokens() - count + row) * fold_width), added);
    }
}

void CutRecord::add_logits(std::int64_t token, std::span<const float> row) {
    fold_into(&logits_.at(token * fold_width), row);
}

std::vector<int> CutRecord::blocks() const {
    std::vector<int> blocks(streams_.size());
    std::ranges::transform(streams_, blocks.begin(), [](const auto& stream) { return stream.first; });
    return blocks;
}

void CutRecord::write(std::ostream& file) const {
    const auto put = [&](std::span<const float> rows) {
        file.write(reinterpret_cast<const char*>(rows.data()),
                   static_cast<std::streamsize>(rows.size_bytes()));
    };
    for (const auto& [block, rows] : streams_) {
        put(rows);
    }
    put(logits_);
}

} // namespace fuselab::bench
