#include "engine/backends/cuda/kernels/mat_vec_plan.cuh"

#include <algorithm>
#include <cmath>
#include <span>

namespace fuselab::engine::cuda {
namespace {

/// The block's own variables, and the kilobyte that the driver keeps for each block.
constexpr int fixed_shared_bytes = round_up(static_cast<int>(sizeof(MatVecShared)), 128) + 1024;

/// Left free, so that a small kernel can wait beside this one.
constexpr int neighbour_bytes = 4096;

int tiles_in_chunk(const Products& products) {
    return with_family(products, [&]<class Family>() { return chunk_tiles<Family>; });
}

/// The sizes of a block that takes some number of columns.
struct BlockShape {
    int columns;
    int strips; // its share of all
    int batch_strips;
    int chunks; // in a strip
    int slot_bytes;
    int other_bytes; // the activation and the partial sums
    int most_slots;

    BlockShape(const Card& card, const Products& products, int block_columns) : columns(block_columns) {
        const int tiles = ceil_div(products.width, tile_values);
        const int unit_strips = products.gated ? 2 : 1;
        const int row_blocks = std::max(1, card.multiprocessors / ceil_div(products.columns, columns));
        const int units_together = products.converts ? group_values / strip_rows : 1;
        strips =
            round_up(ceil_div(count_units(products, strip_rows), row_blocks), units_together) * unit_strips;
        chunks = ceil_div(tiles, tiles_in_chunk(products));
        slot_bytes = dot_warps * tiles_in_chunk(products) *
                     std::ranges::max(std::span(products.matrices, products.count), {}, &Matrix::tile_bytes)
                         .tile_bytes;
        const int activation_bytes = StagedColumns::bytes(tiles, columns);
        const int room = static_cast<int>(card.shared_bytes_per_block) - fixed_shared_bytes -
                         neighbour_bytes - activation_bytes;
        const int unit_bytes =
            unit_strips * std::min(chunks, dot_warps) * columns * strip_rows * sizeof(float);
        const int units = 2 * std::clamp((room - slot_bytes) / (2 * unit_bytes), 1, dot_warps / columns);
        batch_strips = std::min(strips, units * unit_strips);
        const int partial_bytes = batch_strips / unit_strips * unit_bytes;
        other_bytes = activation_bytes + partial_bytes;
        most_slots = std::clamp((room - partial_bytes) / slot_bytes, 1, max_ring_slots);
    }
};

/// As many columns as leave two slots. With experts, each column has weights of its own.
BlockShape block_shape(const Card& card, const Products& products) {
    BlockShape shape(card, products,
                     products.experts != nullptr ? 1 : std::min(products.columns, max_mat_vec_columns));
    while (shape.columns > 1 && shape.most_slots < 2) {
        shape = {card, products, ceil_div(shape.columns, 2)};
    }
    return shape;
}

/// Enough to keep memory busy, and no more: an activation waits behind all that has been asked for. An
/// expert's weights are themselves what is waited for.
int slots_in_flight(const Card& card, const Products& products, RingShape ring) {
    constexpr double queue_seconds = 1.5e-6;
    const double bytes = queue_seconds * card.bytes_per_second / card.multiprocessors;
    const int slots = std::max(2, static_cast<int>(std::lround(bytes / ring.slot_bytes)));
    return products.experts != nullptr ? ring.slots : std::min(slots, ring.slots);
}

/// The ring is as long as shared memory allows, which on an H100 decodes faster than half as much that would
/// let the next mat-vec start beside this one. But it is no longer than the block's work.
MatVecPlan plan_alone(const Card& card, const Products& products) {
    const BlockShape shape = block_shape(card, products);
    const RingShape ring{std::min(shape.most_slots, ceil_div(shape.strips * shape.chunks, dot_warps)),
                         shape.slot_bytes};
    const int strips = count_units(products, strip_rows) * (products.gated ? 2 : 1);
    return {.grid = {{ceil_div(strips, shape.strips), ceil_div(products.columns, shape.columns)},
                     dot_threads + warp_threads,
                     static_cast<std::size_t>(ring.bytes() + shape.other_bytes)},
            .arguments = {.products = products,
                          .ring = ring,
                          .slots_in_flight = slots_in_flight(card, products, ring),
                          .block_columns = shape.columns,
                          .strips = strips,
                          .strips_per_block = shape.strips,
                          .batch_strips = shape.batch_strips}};
}

bool fit_side_by_side(const Card& card, const MatVecPlan& one, const MatVecPlan& other) {
    return one.grid.shared_bytes + other.grid.shared_bytes + 2 * fixed_shared_bytes <=
           card.shared_bytes_per_block;
}

Lookahead lookahead_to(const MatVecArguments& next) {
    const Products& products = next.products;
    const int units_per_block = next.strips_per_block / (products.gated ? 2 : 1);
    Lookahead lookahead{.count = products.count};
    for (int i = 0, first_unit = 0; i < products.count; ++i) {
        const Matrix& matrix = products.matrices[i];
        const int units = ceil_div(matrix.rows, strip_rows);
        const int strip_bytes = ceil_div(products.width, tile_values) * matrix.tile_bytes;
        const int first_block = ceil_div(first_unit, units_per_block);
        const std::ptrdiff_t units_before = first_block * units_per_block - first_unit;
        lookahead.starts[i] = {.first = matrix.weights + units_before * strip_bytes,
                               .matrix_end = matrix.weights + matrix.expert_bytes,
                               .block_bytes = units_per_block * strip_bytes,
                               .first_block = first_block,
                               .end_block = ceil_div(first_unit + units, units_per_block)};
        first_unit += products.gated ? 0 : units;
    }
    return lookahead;
}

} // namespace

MatVecPlan plan_mat_vec(const Site& site, const MatMul& op, const Products& products) {
    MatVecPlan plan = plan_alone(site.card, products);
    plan.arguments.prologue = site.graph[op.input].type == DataType::q8_1 ? Prologue::ready
                              : op.norm                                   ? Prologue::normalise
                                                                          : Prologue::quantize;
    plan.arguments.awaits_experts = op.experts && !site.overlap.experts_are_known;
    if (const MatMul* next_op = site.overlap.next_mat_vec; next_op != nullptr && plan.grid.blocks.y == 1) {
        const MatVecPlan next = plan_alone(site.card, arguments_of(site, *next_op));
        if (!fit_side_by_side(site.card, plan, next)) {
            plan.arguments.lookahead = lookahead_to(next.arguments);
        }
    }
    return plan;
}

} // namespace fuselab::engine::cuda
