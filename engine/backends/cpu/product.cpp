#include "engine/backends/cpu/product.hpp"

#include <algorithm>
#include <numeric>

namespace fuselab::engine::cpu {
namespace {

/// Half of the smallest second-level cache in common use.
constexpr std::int64_t most_slab_bytes = 256L * 1024;

/// Less is not worth the cost of handing it out.
constexpr std::int64_t least_slab_bytes = 16L * 1024;

/// Enough for threads of unequal speed to finish together.
constexpr std::int64_t items_per_thread = 8;

struct Slab {
    std::int64_t matrix;
    std::int64_t first_row;
    std::int64_t rows;
};

std::int64_t panel_bytes_of(const SlabbedProduct& product) {
    return product.factor.layout.panel_bytes + (product.gate ? product.gate->layout.panel_bytes : 0);
}

void multiply(const SlabbedProduct& product, const Factor& factor, const Slab& slab,
              std::span<const std::int64_t> output_rows, float* sums) {
    std::array<const std::byte*, most_tile_columns> columns{};
    std::ranges::transform(output_rows, columns.begin(), [&](std::int64_t row) {
        return factor.operand.first + row / product.outputs_per_input * factor.operand.stride;
    });
    factor.layout.kernels.multiply(
        {.weights = factor.weights + factor.layout.offset(slab.matrix, slab.first_row),
         .rows = slab.rows,
         .width = product.width,
         .columns = std::span(columns).first(output_rows.size()),
         .sums = sums,
         .sums_stride = product.slab_rows,
         .memory_streams = product.kernels->memory_streams});
}

void run_tile(const SlabbedProduct& product, const Slab& slab, std::span<const std::int64_t> output_rows,
              float* scratch) {
    float* gate_scratch = scratch + product.kernels->tile_columns * product.slab_rows;
    multiply(product, product.factor, slab, output_rows, scratch);
    if (product.gate) {
        multiply(product, *product.gate, slab, output_rows, gate_scratch);
    }
    for (std::size_t c = 0; c < output_rows.size(); ++c) {
        const std::span sums(scratch + c * product.slab_rows, slab.rows);
        float* output = product.output[output_rows[c]] + slab.first_row;
        if (product.gate) {
            const std::span gates(gate_scratch + c * product.slab_rows, slab.rows);
            product.kernels->silu(gates);
            std::ranges::transform(gates, sums, output, std::multiplies());
        } else if (product.addend) {
            const float* addend = product.addend[output_rows[c]] + slab.first_row;
            std::transform(sums.begin(), sums.end(), addend, output, std::plus());
        } else {
            std::ranges::copy(sums, output);
        }
    }
}

} // namespace

void ExpertRows::sort(const std::int32_t* experts) const {
    std::ranges::fill(ends_, 0);
    for (const std::int32_t expert : std::span(experts, rows_.size())) {
        ++ends_[expert];
    }
    std::iota(busiest_.begin(), busiest_.end(), 0);
    std::ranges::sort(busiest_, [&](std::int32_t a, std::int32_t b) { return ends_[a] > ends_[b]; });
    std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), 0);
    for (std::int32_t row = 0; row < std::ssize(rows_); ++row) {
        rows_[ends_[experts[row]]++] = row;
    }
}

ExpertRows::Batch ExpertRows::batch_of(std::int32_t expert) const {
    const std::int32_t start = expert == 0 ? 0 : ends_[expert - 1];
    return {expert, rows_.subspan(start, ends_[expert] - start)};
}

std::size_t SlabbedProduct::bytes_read() const {
    return batches * factor.layout.panels * panel_bytes_of(*this);
}

void SlabbedProduct::cut(std::int64_t thread_shares) {
    const std::int64_t panel_bytes = panel_bytes_of(*this);
    const std::int64_t columns = divide_up(output.count, batches);
    const std::int64_t share = divide_up(batches * factor.layout.panels, thread_shares);
    std::int64_t panels = std::min(share / items_per_thread, most_slab_bytes / panel_bytes);
    if (is_narrow()) {
        // Each weight is read once, so what counts is not the cache but a few long streams.
        constexpr std::int64_t most_panels = 32;
        panels =
            std::clamp<std::int64_t>(share / items_per_thread,
                                     std::min<std::int64_t>(share / 2, kernels->memory_streams), most_panels);
    }
    panels = std::max(panels, divide_up(least_slab_bytes, panel_bytes * columns));
    // A power of two divides the usual numbers of rows and of threads evenly.
    slab_rows = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(panels)) * kernels->panel_rows;
}

void SlabbedProduct::run(std::int64_t item, std::byte* scratch) const {
    const std::int64_t slabs = items() / batches;
    const ExpertRows::Batch batch = experts ? experts->batch(item / slabs) : ExpertRows::Batch{};
    const std::int64_t first_row = item % slabs * slab_rows;
    const Slab slab{batch.expert, first_row, std::min(slab_rows, output.width - first_row)};
    const std::int64_t columns = experts ? std::ssize(batch.rows) : output.count;
    for (std::int64_t first = 0; first < columns; first += kernels->tile_columns) {
        std::array<std::int64_t, most_tile_columns> output_rows{};
        const std::int64_t count = std::min(kernels->tile_columns, columns - first);
        for (std::int64_t c = 0; c < count; ++c) {
            output_rows[c] = experts ? batch.rows[first + c] : first + c;
        }
        run_tile(*this, slab, std::span(output_rows).first(count), reinterpret_cast<float*>(scratch));
    }
}

} // namespace fuselab::engine::cpu
