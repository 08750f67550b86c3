// Quantized weights times a few columns: the kernel that decoding spends its time in. A block, one to a
// multiprocessor, owns a run of strips of one matrix, or of a gate and its up matrix, for up to four columns.
// Blocks for further columns run beside it, and find the same strips in L2.
//
// In place over the addend: the thread that reads an element is the one that writes it.
#include "engine/backends/cuda/kernels/forecast.cuh"
#include "engine/backends/cuda/kernels/strip_block.cuh"

#include <algorithm>
#include <climits>

namespace fuselab::engine::cuda {
namespace {

struct MatVecArguments {
    StripPlan plan;
    int first_blocks[max_group_matrices]; // of each team
    int units_per_block[max_group_matrices];
    Activation input;
    bool awaits_experts; // a kernel that may still be running chooses them
    Products products;
    Lookahead lookahead;
    ExpertLookahead expert_lookahead;
};

/// Called by a whole warp, for a group.
__device__ void store_quantized(const Products& products, int index, float value) {
    const Matrix& matrix = products.matrices[0];
    const QuantizedRows rows = QuantizedRows::in(reinterpret_cast<std::byte*>(matrix.output),
                                                 std::size_t{1} * products.columns * matrix.rows);
    const GroupScale group = GroupScale::of<warp_threads>({value});
    reinterpret_cast<std::uint8_t*>(rows.halves + index / half_values)[byte_in_half(index % half_values)] =
        group.code(value);
    if (lane_index() == 0) {
        rows.scales[index / group_values] = group.scale;
    }
}

/// x counts runs of strips, and y groups of columns. Blocks start in order, and those that read the same
/// strips must start together for all but the first to find them in L2.
template <int Columns>
__device__ uint2 place_of_block() {
    const unsigned order = blockIdx.y * gridDim.x + blockIdx.x;
    return Columns > 1 && gridDim.y > 1 ? uint2{order / gridDim.y, order % gridDim.y}
                                        : uint2{blockIdx.x, blockIdx.y};
}

template <int Columns, class Family>
__global__ void __maxnreg__(strip_registers<Columns>)
    mul_mat_vec_q(const __grid_constant__ MatVecArguments arguments) {
    __shared__ StripShared shared;
    extern __shared__ __align__(128) std::byte mat_vec_memory[];
    const uint2 own = place_of_block<Columns>();
    int team = 0;
#pragma unroll
    for (int i = 1; i < max_group_matrices; ++i) {
        team += static_cast<int>(own.x) >= arguments.first_blocks[i] ? 1 : 0;
    }
    team = uniform(team);
    const Products& products = arguments.products;
    const Matrix& matrix = products.matrices[team];
    const int first_column = own.y * (Columns == 1 ? 1 : arguments.plan.columns);
    const int units = arguments.units_per_block[team];
    StripBlock<Columns, Family> block(arguments.plan, &matrix, (own.x - arguments.first_blocks[team]) * units,
                                      units, shared, mat_vec_memory);
    const int warp = warp_index();
    if (was_filling(warp)) {
        return;
    }
    if (warp == dot_warps) {
        if (arguments.awaits_experts) {
            await_predecessors();
        }
        block.stream(products.experts != nullptr ? __ldcg(products.experts + first_column) : 0, true);
        Prefetcher prefetcher(block.ring(), shared.spare, Columns == 1);
        block.ring().await_fewer_in_flight(1);
        if (Columns == 1 && arguments.expert_lookahead.count > 0) {
            arguments.expert_lookahead.fetch(prefetcher);
        } else if (arguments.lookahead.count > 0) {
            arguments.lookahead.fetch(prefetcher);
        }
        await_copies();
        return;
    }

    const auto is_inside = [&](OutputPlace place) {
        return Columns == 1 || first_column + place.column < products.columns;
    };
    const auto fetch_addend = [&](OutputPlace place) {
        if (matrix.addend != nullptr && is_inside(place)) {
            copy_4_bytes(&shared.addends[threadIdx.x],
                         matrix.addend + (first_column + place.column) * matrix.addend_stride + place.row);
        }
    };
    const auto store = [&](OutputPlace place, float product) {
        const int index = (first_column + place.column) * matrix.rows + place.row;
        await_copies();
        if (is_inside(place) && products.converts) {
            store_quantized(products, index, product);
        } else if (is_inside(place)) {
            matrix.output[index] = matrix.addend != nullptr ? product + shared.addends[threadIdx.x] : product;
        }
    };
    // Only experts share a row of input, and their blocks have one column.
    block.multiply(arguments.input, Columns == 1 ? products.input_row(first_column) : first_column, warp,
                   fetch_addend, store);
}

struct MatVecPlan {
    std::vector<StripWork> works;
    std::vector<StripTeam> teams;
    StripPlan strips;
};

/// Attention fits beside no other block. Where a few multiprocessors are left to it, it starts early and lets
/// the mat-vec after it start too.
int multiprocessors_for(const Site& site, const Products& products, const Attention* attention_after) {
    const int all = site.card.multiprocessors;
    const int wanted =
        attention_after != nullptr && products.columns == 1 ? decode_teams(site, *attention_after) : 0;
    return wanted <= all / 8 ? all - wanted : all;
}

/// Points into `products`. With experts, each column has weights of its own.
MatVecPlan plan_mat_vec(const Site& site, const Products& products, const Attention* attention_after) {
    const int multiprocessors = multiprocessors_for(site, products, attention_after);
    MatVecPlan plan;
    const std::span matrices(products.matrices, products.count);
    const std::size_t sides = products.gated ? 2 : 1;
    for (std::size_t first = 0; first < matrices.size(); first += sides) {
        plan.works.push_back({matrices.subspan(first, sides)});
    }
    int columns = products.experts != nullptr
                      ? 1
                      : ceil_div(products.columns, ceil_div(products.columns, max_block_columns));
    for (;; columns = plan.strips.columns) {
        plan.teams = deal_strips(plan.works, multiprocessors / ceil_div(products.columns, columns),
                                 products.converts ? group_values / strip_rows : 1);
        const int units = std::ranges::max(plan.teams, {}, &StripTeam::units_per_block).units_per_block;
        plan.strips = plan_strips(site.card, plan.works, products.width, columns, units);
        if (plan.strips.columns == columns) {
            return plan;
        }
    }
}

Lookahead lookahead_to(const MatVecPlan& next) {
    Lookahead lookahead{.count = static_cast<int>(next.teams.size())};
    for (int i = 0; i < lookahead.count; ++i) {
        const Matrix& matrix = next.works[i].matrices.front();
        lookahead.matrices[i] = {.first = matrix.weights,
                                 .bytes = matrix.expert_bytes,
                                 .block_bytes =
                                     next.teams[i].units_per_block * next.strips.tiles * matrix.tile_bytes,
                                 .blocks = next.teams[i].blocks()};
    }
    return lookahead;
}

} // namespace

Launch quantized_mat_vec(const Site& site, const MatMul& op, const Products& products) {
    const Overlap& overlap = site.overlap;
    const MatVecPlan plan = plan_mat_vec(site, products, overlap.attention_after);
    MatVecArguments arguments{.plan = plan.strips,
                              .input = Activation::of(site, op.input, op.norm),
                              .awaits_experts = op.experts && !overlap.experts_are_known,
                              .products = products};
    Grid grid{{0, ceil_div(products.columns, plan.strips.columns)}, strip_threads, plan.strips.bytes};
    std::ranges::fill(arguments.first_blocks, INT_MAX);
    for (std::size_t i = 0; i < plan.teams.size(); ++i) {
        arguments.first_blocks[i] = grid.blocks.x;
        arguments.units_per_block[i] = plan.teams[i].units_per_block;
        grid.blocks.x += plan.teams[i].blocks();
    }
    if (products.experts != nullptr) { // their weights are themselves what is waited for
        arguments.plan.slots_in_flight = plan.strips.ring.slots;
    }
    Start start = Start::in_turn;
    if (overlap.forecast) {
        arguments.expert_lookahead = ExpertLookahead::of(site, *overlap.forecast->experts, grid.blocks.x);
    } else if (overlap.next_mat_vec != nullptr && grid.blocks.y == 1) {
        const Products next_products = arguments_of(site, *overlap.next_mat_vec);
        const MatVecPlan next = plan_mat_vec(site, next_products, overlap.attention_after_next);
        arguments.lookahead = lookahead_to(next);
        // Crowding costs arithmetic, which only weights of one or two bits cannot spare.
        if (!is_low_bit(products.matrices[0].type) || fit_side_by_side(site.card, plan.strips, next.strips)) {
            start = Start::at_once;
        }
    }
    Launch launch = with_family(products, [&]<class Family>() {
        return plan.strips.columns == 1
                   ? one_column_launch(mul_mat_vec_q<1, Family>, grid, arguments)
                   : make_launch(mul_mat_vec_q<max_block_columns, Family>, grid, arguments);
    });
    launch.start = overlap.experts_come_first ? Start::after_the_last : start;
    return launch;
}

} // namespace fuselab::engine::cuda
