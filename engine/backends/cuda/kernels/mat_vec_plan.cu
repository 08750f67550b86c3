#include "engine/backends/cuda/kernels/mat_vec_plan.cuh"
#include "engine/backends/cuda/kernels/tiles.cuh"

#include <algorithm>
#include <cmath>

namespace fuselab::engine::cuda {
namespace {

/// The block's own variables, and the kilobyte that the driver keeps for each block.
constexpr int fixed_shared_bytes = round_up(static_cast<int>(sizeof(MatVecShared)), 128) + 1024;

/// Two tiles for each warp halve the waits on the ring, where at least two such slots fit.
constexpr int long_slot_tiles = 2 * dot_warps;

int activation_bytes(const Products& products, int columns) {
    return static_cast<int>(bytes_of(DataType::q8_1, round_up(products.width, tile_values))) * columns;
}

/// As many slots as the block's shared memory holds. On an H100 that decodes faster than half as much,
/// which would let the next mat-vec start beside this one.
RingShape largest_ring(const Card& card, const Products& products, int columns, int slot_tiles) {
    int largest_tile = 0;
    for (int i = 0; i < products.count; ++i) {
        largest_tile = std::max(largest_tile, tile_bytes(products.matrices[i].type));
    }
    const int slot_bytes = largest_tile * std::min(slot_tiles, ceil_div(products.width, tile_values));
    const int room = static_cast<int>(card.shared_bytes_per_block) - fixed_shared_bytes -
                     activation_bytes(products, columns);
    return {std::min(room / slot_bytes, max_ring_slots), slot_bytes};
}

bool fits_long_slots(const Card& card, const Products& products, int columns) {
    return largest_ring(card, products, columns, long_slot_tiles).slots >= 2;
}

/// With experts, each column has weights of its own.
int block_columns(const Card& card, const Products& products) {
    int columns = products.experts != nullptr ? 1 : max_mat_vec_columns;
    while (columns > 1 && (products.columns <= columns / 2 || !fits_long_slots(card, products, columns))) {
        columns /= 2;
    }
    return columns;
}

/// Enough to keep memory busy, and no more: an activation waits behind all that has been asked for. An
/// expert's weights are themselves what is waited for.
int slots_in_flight(const Card& card, const Products& products, RingShape ring) {
    constexpr double queue_seconds = 1.5e-6;
    const double bytes = queue_seconds * card.bytes_per_second / card.multiprocessors;
    const int slots = std::max(2, static_cast<int>(std::lround(bytes / ring.slot_bytes)));
    return products.experts != nullptr ? ring.slots : std::min(slots, ring.slots);
}

MatVecPlan plan_alone(const Card& card, const MatMul& op, const Products& products) {
    const int columns = block_columns(card, products);
    const int column_blocks = ceil_div(products.columns, columns);
    const int units = count_units(products, op, strip_rows);
    const int units_per_block = ceil_div(units, std::max(1, card.multiprocessors / column_blocks));
    const int strips_per_unit = is_gated(op) ? 2 : 1;
    const int strips_per_block = units_per_block * strips_per_unit;

    // A ring no longer than the block's work leaves room for a neighbour, such as attention.
    const int slot_tiles = fits_long_slots(card, products, columns) ? long_slot_tiles : dot_warps;
    RingShape ring = largest_ring(card, products, columns, slot_tiles);
    ring.slots = std::min(ring.slots, strips_per_block * ceil_div(products.width, slot_tiles * tile_values));

    return {.block_columns = columns,
            .grid = {{ceil_div(units, units_per_block), column_blocks},
                     dot_threads + warp_threads,
                     static_cast<std::size_t>(ring.bytes() + activation_bytes(products, columns))},
            .arguments = {.products = products,
                          .ring = ring,
                          .slot_tiles = slot_tiles,
                          .slots_in_flight = slots_in_flight(card, products, ring),
                          .strips = units * strips_per_unit,
                          .strips_per_block = strips_per_block}};
}

bool fit_side_by_side(const Card& card, const MatVecPlan& one, const MatVecPlan& other) {
    return one.grid.shared_bytes + other.grid.shared_bytes + 2 * fixed_shared_bytes <=
           card.shared_bytes_per_block;
}

Lookahead lookahead_to(const MatMul& op, const MatVecArguments& next) {
    const Products& products = next.products;
    const int units_per_block = next.strips_per_block / (is_gated(op) ? 2 : 1);
    Lookahead lookahead{.count = products.count};
    for (int i = 0, first_unit = 0; i < products.count; ++i) {
        const Matrix& matrix = products.matrices[i];
        const int units = ceil_div(matrix.rows, strip_rows);
        const int strip_bytes = ceil_div(products.width, tile_values) * tile_bytes(matrix.type);
        const int first_block = ceil_div(first_unit, units_per_block);
        const std::ptrdiff_t units_before = first_block * units_per_block - first_unit;
        lookahead.starts[i] = {.first = matrix.weights + units_before * strip_bytes,
                               .matrix_end = matrix.weights + matrix.expert_bytes,
                               .block_bytes = units_per_block * strip_bytes,
                               .first_block = first_block,
                               .end_block = ceil_div(first_unit + units, units_per_block)};
        first_unit += is_gated(op) ? 0 : units;
    }
    return lookahead;
}

} // namespace

MatVecPlan plan_mat_vec(const Site& site, const MatMul& op, const Products& products) {
    MatVecPlan plan = plan_alone(site.card, op, products);
    plan.arguments.awaits_experts = op.experts && !site.overlap.experts_are_known;
    if (const MatMul* next_op = site.overlap.next_mat_vec; next_op != nullptr && products.columns == 1) {
        const MatVecPlan next = plan_alone(site.card, *next_op, arguments_of(site, *next_op));
        if (!fit_side_by_side(site.card, plan, next)) {
            plan.arguments.lookahead = lookahead_to(*next_op, next.arguments);
        }
    }
    return plan;
}

} // namespace fuselab::engine::cuda
