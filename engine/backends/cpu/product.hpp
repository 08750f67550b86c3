// One output of a matrix product, cut into slabs of weight rows that threads take one at a time. A slab stays
// in the core's cache while every column passes it.
#pragma once

#include "engine/backends/cpu/matrix.hpp"

#include <cstddef>
#include <cstdint>
#include <span>

namespace fuselab::engine::cpu {

/// A view of memory that it does not own.
class ExpertRows {
public:
    struct Batch {
        std::int32_t expert = 0;
        std::span<const std::int32_t> rows;
    };

    static std::size_t bytes(std::int64_t experts, std::int64_t rows) {
        return (2 * experts + rows) * sizeof(std::int32_t);
    }

    ExpertRows(std::byte* memory, std::int64_t experts, std::int64_t rows)
        : ends_(reinterpret_cast<std::int32_t*>(memory), experts),
          busiest_(ends_.data() + experts, experts),
          rows_(busiest_.data() + experts, rows) {}

    /// `experts` has one for each row.
    void sort(const std::int32_t* experts) const;

    /// In falling order of size; empty past the last expert in use.
    [[nodiscard]] Batch batch(std::int64_t rank) const { return batch_of(busiest_[rank]); }

private:
    [[nodiscard]] Batch batch_of(std::int32_t expert) const;

    std::span<std::int32_t> ends_; // in `rows_`, by expert
    std::span<std::int32_t> busiest_;
    std::span<std::int32_t> rows_;
};

/// An activation as the kernels read it.
struct Operand {
    const std::byte* first = nullptr;
    std::size_t stride = 0;
};

struct Factor {
    MatrixLayout layout;
    const std::byte* weights;
    Operand operand;
};

struct SlabbedProduct {
    const Kernels* kernels;
    Factor factor;
    std::optional<Factor> gate;
    std::optional<ExpertRows> experts;
    std::int64_t width;
    std::int64_t outputs_per_input; // an input row serves all of its token's experts
    Rows addend;
    Rows output;
    std::int64_t batches = 1;   // at most this many experts are in use
    std::int64_t slab_rows = 0; // whole panels

    /// Sets `slab_rows`, for a product that is to keep this many threads busy.
    void cut(std::int64_t thread_shares);

    /// It has too few columns to fill a tile, and so waits for memory.
    [[nodiscard]] bool is_narrow() const { return divide_up(output.count, batches) < kernels->tile_columns; }
    [[nodiscard]] std::size_t bytes_read() const;
    [[nodiscard]] std::int64_t items() const { return batches * divide_up(output.width, slab_rows); }
    [[nodiscard]] std::size_t scratch_bytes() const {
        return 2 * kernels->tile_columns * slab_rows * sizeof(float);
    }

    /// Each value of the addend is read just before that value of the output is written.
    void run(std::int64_t item, std::byte* scratch) const;
};

} // namespace fuselab::engine::cpu
