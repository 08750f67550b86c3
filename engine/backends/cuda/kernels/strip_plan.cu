#include "engine/backends/cuda/kernels/strip_plan.cuh"

#include <algorithm>
#include <cmath>

namespace fuselab::engine::cuda {
namespace {

/// The block's own variables, and the kilobyte that the driver keeps for each block.
constexpr int fixed_shared_bytes = round_up(static_cast<int>(sizeof(StripShared)), 128) + 1024;

/// Left free, so that a small kernel can wait beside this one.
constexpr int neighbour_bytes = 4096;

/// Of a unit, for each tile along it.
int unit_bytes(const StripWork& work) {
    int bytes = 0;
    for (const Matrix& matrix : work.matrices) {
        bytes += matrix.tile_bytes;
    }
    return bytes;
}

int largest_tile(std::span<const StripWork> works) {
    int bytes = 0;
    for (const StripWork& work : works) {
        bytes = std::max(bytes, std::ranges::max(work.matrices, {}, &Matrix::tile_bytes).tile_bytes);
    }
    return bytes;
}

bool has_weights(std::span<const StripWork> works, bool of_low_bits) {
    return std::ranges::any_of(works, [&](const StripWork& work) {
        return std::ranges::any_of(
            work.matrices, [&](const Matrix& matrix) { return is_low_bit(matrix.type) == of_low_bits; });
    });
}

int unit_partial_bytes(const StripPlan& plan) {
    return plan.sides * plan.columns * partial_floats * static_cast<int>(sizeof(float));
}

/// As many as give each thread one output, within a fair share of shared memory. An even number, since a
/// warp finishes two.
int batch_units_for(const StripPlan& plan, int units, int room) {
    const int kernel_columns = plan.columns == 1 ? 1 : max_block_columns;
    const int share = std::min(room / 4, (16 + 4 * plan.columns) << 10);
    return std::min(units,
                    2 * std::clamp(share / (2 * unit_partial_bytes(plan)), 1, dot_warps / kernel_columns));
}

/// How many pieces of a size each multiprocessor gets in that time.
int pieces_within(double seconds, const Card& card, int piece_bytes) {
    const double bytes = seconds * card.bytes_per_second / card.multiprocessors;
    return std::max(1, static_cast<int>(std::lround(bytes / piece_bytes)));
}

/// An activation waits behind all that has been asked for, so while one is awaited that is barely enough to
/// keep memory busy. A short launch starts beside the one before it, and leaves that most of the memory's
/// time.
void limit_queue(StripPlan& plan, const Card& card, bool is_short) {
    const auto slots_within = [&](double seconds, int least) {
        return std::min(plan.ring.slots, std::max(least, pieces_within(seconds, card, plan.ring.slot_bytes)));
    };
    plan.slots_in_flight = is_short ? slots_within(0.6e-6, 1) : slots_within(1e-6, 2);
    plan.most_in_flight = slots_within(is_short ? 1.2e-6 : 2.8e-6, 2);
}

} // namespace

std::vector<StripTeam> deal_strips(std::span<const StripWork> works, int most_blocks, int together) {
    std::vector<StripTeam> teams(works.size());
    const int step = together * unit_bytes(std::ranges::min(works, {}, unit_bytes));
    for (int share = step;; share += step) {
        int blocks = 0;
        int fewest_blocks = 0;
        for (std::size_t i = 0; i < works.size(); ++i) {
            teams[i] = {.units = ceil_div(works[i].matrices.front().rows, strip_rows),
                        .units_per_block = together * std::max(1, share / (together * unit_bytes(works[i])))};
            blocks += works[i].teams * teams[i].blocks();
            fewest_blocks += works[i].teams;
        }
        if (blocks <= std::max(most_blocks, fewest_blocks)) {
            break;
        }
    }
    for (StripTeam& team : teams) {
        team.units_per_block = round_up(ceil_div(team.units, team.blocks()), together);
    }
    return teams;
}

/// The ring is as long as shared memory allows, which on an H100 decodes faster than half as much that would
/// let the next block start beside this one. But it is no longer than the block's work.
StripPlan plan_strips(const Card& card, std::span<const StripWork> works, int width, int columns, int units) {
    StripPlan plan{.tiles = ceil_div(width, tile_values),
                   .columns = columns,
                   .sides = static_cast<int>(works.front().matrices.size())};
    const int staged_bytes = StagedColumns::bytes(plan.tiles, columns);
    int room =
        static_cast<int>(card.shared_bytes_per_block) - fixed_shared_bytes - neighbour_bytes - staged_bytes;
    plan.batch_units = batch_units_for(plan, units, room);
    const int partial_bytes = plan.batch_units * unit_partial_bytes(plan);
    room -= partial_bytes;

    const int tile_bytes = largest_tile(works);
    const bool has_low_bits = has_weights(works, true);
    const int whole_slot = slot_sweeps(has_low_bits) * plan.sweep_length();
    plan.slot_tiles = std::min(whole_slot, room / (2 * tile_bytes));
    if (plan.slot_tiles < whole_slot && columns > 1) {
        return plan_strips(card, works, width, ceil_div(columns, 2), units);
    }
    plan.has_whole_sweeps =
        plan.tiles % 2 == 0 && plan.slot_tiles == whole_slot && has_low_bits != has_weights(works, false);
    const int all_slots = ceil_div(units, plan.batch_units) * plan.sides *
                          ceil_div(plan.batch_units * plan.tiles, plan.slot_tiles);
    plan.ring.slot_bytes = plan.slot_tiles * tile_bytes;
    plan.ring.slots = std::min({room / plan.ring.slot_bytes, max_ring_slots, all_slots});
    limit_queue(plan, card, columns == 1 && plan.ring.slots == all_slots);
    plan.staged_offset = plan.ring.bytes();
    plan.partials_offset = plan.staged_offset + staged_bytes;
    plan.bytes = plan.partials_offset + partial_bytes;
    return plan;
}

bool fit_side_by_side(const Card& card, const StripPlan& one, const StripPlan& other) {
    return one.columns == 1 && other.columns == 1 &&
           one.bytes + other.bytes + 2 * fixed_shared_bytes <= card.shared_bytes_per_block;
}

} // namespace fuselab::engine::cuda
