// Tries each width of task and each way to share the last tasks, on a rough model of what they cost.
#include "engine/backends/cuda/kernels/mat_mul_plan.cuh"

#include <algorithm>
#include <limits>

namespace fuselab::engine::cuda {
namespace {

constexpr int task_widths[] = {32, 64, 128};

/// In cycles of a multiprocessor: estimates for Hopper, which only rank the plans.
struct Costs {
    double step;
    double task;    // to start it and to write its results
    double part;    // to write or read one block's partial sums
    double sharing; // to meet the other blocks

    Costs(int columns, int tile_bytes)
        : step(std::max(250.0 + 7 * columns, product_warps * tile_bytes / 32.0)),
          task(800.0 + 16 * columns),
          part(10.0 * columns),
          sharing(2000) {}
};

int largest_slot_tile(const Products& products) {
    int bytes = 0;
    for (int i = 0; i < products.count; ++i) {
        const Matrix& matrix = products.matrices[i];
        bytes = std::max(bytes, is_tiled(matrix.type) ? matrix.tile_bytes : float_tile_bytes);
    }
    return bytes;
}

/// With all tasks whole.
MatMulPlan plan_width(const Card& card, const Products& products, int columns) {
    const int slot_bytes = round_up(
        slot_panels * columns * line_bytes + product_warps * largest_slot_tile(products), panel_alignment);
    const int trade_bytes = products.gated ? sizeof(Trades) : 0;
    const int room = static_cast<int>(card.shared_bytes_per_block) - panel_alignment - trade_bytes;
    const RingShape ring{std::min(room / slot_bytes, max_ring_slots), slot_bytes};
    const int row_blocks = count_units(products, product_warps * strip_rows / (products.gated ? 2 : 1));
    const int column_blocks = products.stacked > 0
                                  ? ExpertRuns::most_runs(products.columns, products.stacked, columns)
                                  : ceil_div(products.columns, columns);
    return {.task_columns = columns,
            .grid = {{std::min(row_blocks * column_blocks, card.multiprocessors)},
                     mat_mul_threads,
                     static_cast<std::size_t>(ring.bytes() + trade_bytes)},
            .arguments = {.products = products,
                          .ring = ring,
                          .row_blocks = row_blocks,
                          .column_blocks = column_blocks,
                          .whole_tasks = row_blocks * column_blocks}};
}

/// Shares the last tasks where that pays, and returns the cycles that the plan then takes.
double share_last_tasks(const Card& card, MatMulPlan& plan) {
    MatMulArguments& arguments = plan.arguments;
    const Costs costs(plan.task_columns, largest_slot_tile(arguments.products));
    const int tiles = ceil_div(arguments.products.width, tile_values);
    const int blocks = card.multiprocessors;
    const int rounds = arguments.whole_tasks / blocks;
    const int left = arguments.whole_tasks % blocks;
    const double whole_round = tiles * costs.step + costs.task;
    double last_round = left > 0 ? whole_round : 0;
    const int fewest_steps = left > 0 && left <= arrival_counters ? ceil_div(left * tiles, blocks) : tiles;
    for (int steps = fewest_steps; steps < tiles; ++steps) {
        const int straddles = tiles % steps == 0 ? 0 : 1; // whether a block can have steps of two tasks
        const int parts = ceil_div(tiles, steps) + straddles;
        const double cycles = steps * costs.step + costs.task +
                              (1 + straddles) * (costs.sharing + costs.part) + parts * costs.part;
        if (cycles < last_round) {
            last_round = cycles;
            arguments.steps_per_block = steps;
        }
    }
    if (arguments.steps_per_block > 0) {
        const int sharing_blocks = ceil_div(left * tiles, arguments.steps_per_block);
        arguments.whole_tasks -= left;
        arguments.shared_tasks = left;
        plan.grid.blocks.x = std::max(plan.grid.blocks.x, sharing_blocks);
        plan.workspace_bytes =
            sizeof(float) * (sharing_blocks + left) * product_warps * strip_rows * plan.task_columns;
    }
    return rounds * whole_round + last_round;
}

/// An expert's columns are rarely more than half as many again as the mean.
double cycles_for_each_expert(const MatMulPlan& plan) {
    const Products& products = plan.arguments.products;
    const int usual_columns = ceil_div(3 * products.columns, 2 * products.stacked);
    return ceil_div(usual_columns, plan.task_columns) *
           Costs(plan.task_columns, largest_slot_tile(products)).step;
}

} // namespace

MatMulPlan plan_mat_mul(const Card& card, const Products& products) {
    MatMulPlan best{};
    double fewest_cycles = std::numeric_limits<double>::infinity();
    for (const int columns : task_widths) {
        MatMulPlan plan = plan_width(card, products, columns);
        // A slot is let go only once the next has come, so with two of them nothing is fetched ahead for
        // long.
        const int slots = plan.arguments.ring.slots;
        const double cycles =
            (products.stacked > 0 ? cycles_for_each_expert(plan) : share_last_tasks(card, plan)) *
            (slots > 2 ? 1 : 1.25);
        if (slots >= 2 && cycles < fewest_cycles) {
            fewest_cycles = cycles;
            best = plan;
        }
    }
    if (products.stacked > 0) {
        best.workspace_bytes = ExpertRuns::bytes(products.columns, products.stacked, best.task_columns);
    }
    return best;
}

} // namespace fuselab::engine::cuda
