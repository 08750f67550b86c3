// A block of experts for a few tokens, from the router's logits to the residual, in two launches.
//
// In both kernels the last warp ranks the experts for itself and fetches their weights into shared memory, so
// that no launch stands between the router and the first weight. `experts_gate_up` has a team of blocks for
// each chosen expert. `experts_down` has a block for each strip of the output, and takes the experts' strips
// end to end as one, with all of it in place by the time that the hidden values arrive.
#include "engine/backends/cuda/kernels/forecast.cuh"
#include "engine/backends/cuda/kernels/strip_block.cuh"

#include <algorithm>

namespace fuselab::engine::cuda {
namespace {

/// Indices of what the chosen experts and the shared one each have.
enum Kind { routed, shared_expert, kinds };

struct Routing {
    const float* logits;
    int experts;
    int chosen;

    template <class Action>
    __device__ void rank(int token, Action action) const {
        with_ranking(logits + token * experts, experts, action);
    }
};

/// A token's hidden values: those of each chosen expert and then the shared one's, each in whole tiles.
struct Hidden {
    float* values;
    int expert_tiles[kinds];
    int tiles;
};

struct GateUpArguments {
    StripPlan plan;
    Routing routing;
    int routed_blocks; // of one expert
    StripTeam teams[kinds];
    Matrix matrices[kinds][2];
    Activation input;
    Hidden hidden;
};

/// Its successor may start only once the logits are complete, since that reads them early.
__global__ void __maxnreg__(strip_registers<1>)
    experts_gate_up(const __grid_constant__ GateUpArguments arguments) {
    __shared__ StripShared shared;
    extern __shared__ __align__(128) std::byte experts_memory[];
    const int token = blockIdx.y;
    const int term = min(static_cast<int>(blockIdx.x) / arguments.routed_blocks, arguments.routing.chosen);
    const int member = blockIdx.x - term * arguments.routed_blocks;
    const int kind = uniform(term < arguments.routing.chosen ? routed : shared_expert);
    const int units = arguments.teams[kind].units_per_block;
    StripBlock<1, AnyTile> block(arguments.plan, arguments.matrices[kind], member * units, units, shared,
                                 experts_memory);
    const Hidden& all = arguments.hidden;
    const int first = uniform((token * all.tiles + term * all.expert_tiles[routed]) * tile_values);
    const int warp = warp_index();
    if (was_filling(warp)) {
        return;
    }
    if (warp < dot_warps) {
        block.multiply(
            arguments.input, token, warp, [](OutputPlace) {},
            [&](OutputPlace place, float result) { all.values[first + place.row] = result; });
        return;
    }

    if (kind == shared_expert) {
        block.stream(0, false);
    }
    await_predecessors();
    if (kind == routed) {
        int expert = 0;
        arguments.routing.rank(token, [&](auto ranking) {
#pragma unroll 1
            for (int slot = 0; slot <= term; ++slot) {
                expert = ranking.next().index;
            }
        });
        block.stream(expert, true);
    } else {
        admit_successor();
    }
    if (member == 0) {
        for (int row = arguments.matrices[kind][0].rows + lane_index();
             row < all.expert_tiles[kind] * tile_values; row += warp_threads) {
            all.values[first + row] = 0;
        }
    }
    await_copies();
}

struct DownArguments {
    RingShape ring;
    Routing routing;
    bool renormalise;
    const float* shared_logits; // null without a shared expert
    Matrix matrices[kinds];     // the first has the addend and the output
    Activation input;
    Hidden hidden;
    Forecaster forecaster;

    [[nodiscard]] __host__ __device__ int strip_bytes(int kind) const {
        return hidden.expert_tiles[kind] * matrices[kind].tile_bytes;
    }

    /// The weights come first, then their operand as q8_1, and then each tile's share of the result.
    [[nodiscard]] std::size_t bytes() const {
        return ring.bytes() + StagedColumns::bytes(hidden.tiles, 1) + hidden.tiles * sizeof(float);
    }
};

__device__ void fetch_down(const DownArguments& arguments, Ring& ring, int token, float* tile_weights) {
    std::byte* strips = ring.acquire();
    const int chosen = arguments.routing.chosen;
    const auto fetch = [&](int term, int expert) {
        const Kind kind = term < chosen ? routed : shared_expert;
        const Matrix& matrix = arguments.matrices[kind];
        const int bytes = arguments.strip_bytes(kind);
        ring.copy<Reuse::none>(
            strips + term * arguments.strip_bytes(routed),
            matrix.weights + expert * matrix.expert_bytes + std::size_t{blockIdx.x} * bytes, bytes);
    };
    const int expert_tiles = arguments.hidden.expert_tiles[routed];
    if (arguments.shared_logits != nullptr) {
        fetch(chosen, 0);
        const float weight = sigmoid(__ldcg(arguments.shared_logits + token));
        for (int tile = chosen * expert_tiles + lane_index(); tile < arguments.hidden.tiles;
             tile += warp_threads) {
            tile_weights[tile] = weight;
        }
    }
    float weight = 0;
    arguments.routing.rank(
        token, [&](auto ranking) { weight = ranking.choose(chosen, arguments.renormalise, fetch); });
#pragma unroll 1
    for (int tile = 0; tile < expert_tiles && lane_index() < chosen; ++tile) {
        tile_weights[lane_index() * expert_tiles + tile] = weight;
    }
    ring.publish();
    await_copies();
}

/// This warp's share of the strip, with each tile weighted as its expert is.
__device__ __forceinline__ float2 multiply_down(const DownArguments& arguments, const std::byte* strip,
                                                const ColumnCursor& columns, const float* tile_weights,
                                                int warp) {
    float2 total{};
    int first = 0;
    int tile = 2 * warp;
#pragma unroll 1
    for (int kind = routed; first < arguments.hidden.tiles; ++kind) {
        const int end = kind == routed ? arguments.routing.chosen * arguments.hidden.expert_tiles[routed]
                                       : arguments.hidden.tiles;
        with_tile<AnyTile>(arguments.matrices[kind].type, [&]<class Tile>() {
            const auto* tiles = reinterpret_cast<const Tile*>(strip) - first;
#pragma unroll 1
            for (; tile < end; tile += tile % 2 == 0 ? 1 : sweep_tiles - 1) {
                TileSums<Tile> sums;
                sums.add({tiles[tile], columns, tile});
                const float2 rows = sums.rows();
                total = {fmaf(rows.x, tile_weights[tile], total.x),
                         fmaf(rows.y, tile_weights[tile], total.y)};
            }
            strip = reinterpret_cast<const std::byte*>(tiles + end);
        });
        first = end;
    }
    return total;
}

__global__ void __maxnreg__(strip_registers<1>)
    experts_down(const __grid_constant__ DownArguments arguments) {
    __shared__ StripShared shared;
    __shared__ float partials[partial_floats];
    __shared__ float forecast_partials[dot_warps];
    extern __shared__ __align__(128) std::byte experts_memory[];
    admit_successor();
    const int token = blockIdx.y;
    const Hidden& hidden = arguments.hidden;
    const StagedColumns staged{experts_memory + arguments.ring.bytes(), hidden.tiles, 1};
    auto* tile_weights = reinterpret_cast<float*>(staged.halves(1));
    Ring ring(*kept_shared(&shared.barriers), experts_memory, arguments.ring, dot_warps);
    const int warp = warp_index();
    if (was_filling(warp)) {
        return;
    }
    if (warp == dot_warps) {
        fetch_down(arguments, ring, token, tile_weights);
        return;
    }

    arguments.forecaster.multiply(forecast_partials, warp);
    const ColumnCursor columns(staged);
    const Matrix& result = arguments.matrices[routed];
    const int row = blockIdx.x * strip_rows + threadIdx.x;
    const bool has_row = threadIdx.x < strip_rows && row < result.rows;
    Staging<1>(arguments.input, token, staged).run_plain(shared.squares);
    const float addend =
        has_row && result.addend != nullptr ? result.addend[token * result.rows + row] : -0.0F;

    const float2 total = multiply_down(arguments, ring.front(), columns, tile_weights, warp);
    if (lane_index() % 4 == 0) {
        store_partial(partials, warp, total);
    }
    synchronise_first_warps<dot_warps>();
    if (has_row) {
        result.output[token * result.rows + row] = sum_of_partials(partials, threadIdx.x) + addend;
    } else if (threadIdx.x == warp_threads) {
        arguments.forecaster.store(forecast_partials);
    }
}

/// With no address where there is no site.
Matrix matrix_of(const Graph& graph, TensorId id, const Site* site) {
    return Matrix::of(graph[id], site != nullptr ? site->addresses[id] : nullptr);
}

Hidden hidden_of(const Graph& graph, const Experts& op) {
    const auto tiles_of = [&](const FeedForward& matrices) {
        return ceil_div(static_cast<int>(graph[matrices.gate].rows), tile_values);
    };
    Hidden hidden{.expert_tiles = {tiles_of(op.stacks), op.shared ? tiles_of(op.shared->matrices) : 0}};
    hidden.tiles =
        static_cast<int>(op.chosen) * hidden.expert_tiles[routed] + hidden.expert_tiles[shared_expert];
    return hidden;
}

DownArguments shape_of_down(const Graph& graph, const Experts& op, const Site* site = nullptr) {
    DownArguments arguments{
        .renormalise = op.renormalise,
        .matrices = {matrix_of(graph, op.stacks.down, site),
                     op.shared ? matrix_of(graph, op.shared->matrices.down, site) : Matrix{}},
        .hidden = hidden_of(graph, op)};
    arguments.ring = {1, static_cast<int>(op.chosen) * arguments.strip_bytes(routed) +
                             arguments.strip_bytes(shared_expert)};
    return arguments;
}

Launch gate_up_launch(const Site& site, const Experts& op, Routing routing, Hidden hidden) {
    const int tokens = site.rows(op.input);
    const int width = site.width(op.input);
    GateUpArguments arguments{
        .routing = routing, .input = Activation::of(site, op.input, op.norm), .hidden = hidden};
    std::vector<StripWork> works;
    const auto add_work = [&](Kind kind, const FeedForward& matrices, int teams) {
        arguments.matrices[kind][0] = matrix_of(site.graph, matrices.gate, &site);
        arguments.matrices[kind][1] = matrix_of(site.graph, matrices.up, &site);
        works.push_back({arguments.matrices[kind], teams});
    };
    add_work(routed, op.stacks, routing.chosen);
    if (op.shared) {
        add_work(shared_expert, op.shared->matrices, 1);
    }
    const std::vector<StripTeam> teams = deal_strips(works, site.card.multiprocessors / tokens);
    std::ranges::copy(teams, arguments.teams);
    arguments.routed_blocks = teams[routed].blocks();
    arguments.plan = plan_strips(site.card, works, width, 1,
                                 std::ranges::max(teams, {}, &StripTeam::units_per_block).units_per_block);
    const int blocks =
        routing.chosen * arguments.routed_blocks + (op.shared ? teams[shared_expert].blocks() : 0);
    return one_column_launch(experts_gate_up, {{blocks, tokens}, strip_threads, arguments.plan.bytes},
                             arguments);
}

Launch down_launch(const Site& site, const Experts& op, Routing routing, Hidden hidden) {
    const int tokens = site.rows(op.input);
    DownArguments arguments = shape_of_down(site.graph, op, &site);
    arguments.routing = routing;
    arguments.forecaster = Forecaster::of(site, op);
    arguments.shared_logits = op.shared ? site.at(op.shared->logit) : nullptr;
    arguments.matrices[routed].addend = site.at(op.addend);
    arguments.matrices[routed].output = site.at(op.output);
    arguments.input = {.values = site.workspace, .width = hidden.tiles * tile_values, .rows = tokens};
    const Grid grid{{ceil_div(site.width(op.output), strip_rows), tokens}, strip_threads, arguments.bytes()};
    return one_column_launch(experts_down, grid, arguments);
}

} // namespace

std::size_t workspace_bytes(const Graph& graph, const Experts& op) {
    return sizeof(float) * graph[op.input].rows * hidden_of(graph, op).tiles * tile_values;
}

std::size_t shared_bytes(const Graph& graph, const Experts& op) {
    return shape_of_down(graph, op).bytes();
}

Launches lower(const Site& site, const Experts& op) {
    const Routing routing{site.at(op.logits), site.width(op.logits), static_cast<int>(op.chosen)};
    Hidden hidden = hidden_of(site.graph, op);
    hidden.values = reinterpret_cast<float*>(site.workspace);
    return {gate_up_launch(site, op, routing, hidden), down_launch(site, op, routing, hidden)};
}

} // namespace fuselab::engine::cuda
