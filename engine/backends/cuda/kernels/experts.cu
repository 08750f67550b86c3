// A block of experts for a few tokens, from the router's logits to the residual, in two launches.
//
// In both kernels the last warp ranks the experts for itself and fetches their weights into shared memory, so
// that no launch stands between the router and the first weight. `experts_gate_up` has a block for each strip
// of each chosen expert. `experts_down` has one for each strip of the output, with all of the experts'
// weights in place by the time that the hidden values arrive, and adds up their results in order.
#include "engine/backends/cuda/kernels/ranking.cuh"
#include "engine/backends/cuda/kernels/repack.hpp"
#include "engine/backends/cuda/kernels/ring.cuh"
#include "engine/backends/cuda/kernels/tile_dot.cuh"
#include "engine/graph/functions.hpp"

#include <algorithm>

namespace fuselab::engine::cuda {
namespace {

constexpr int gate_up_warps = 4;
constexpr int most_down_warps = 11;

struct ExpertStack {
    const std::byte* weights;
    std::size_t expert_bytes;
    int strip_bytes;
    DataType type;

    static ExpertStack of(const Tensor& tensor, const std::byte* weights) {
        return {weights, packed_bytes(tensor.type, tensor.width, tensor.rows),
                static_cast<int>(packed_bytes(tensor.type, tensor.width, strip_rows)), tensor.type};
    }

    [[nodiscard]] __device__ const std::byte* strip(int expert, int index) const {
        return weights + expert * expert_bytes + static_cast<std::size_t>(index) * strip_bytes;
    }
};

struct ExpertMatrices {
    ExpertStack gate;
    ExpertStack up;
    ExpertStack down;
    int hidden_width;
};

/// A token has a "term" for each chosen expert, and then one for the shared expert.
struct ExpertsArguments {
    const float* input;
    bool normalises;
    const float* norm_weight; // may be null
    float epsilon;
    const float* logits;
    const float* shared_logits;
    const float* addend; // may be null
    float* output;
    float* hidden; // in the workspace: by token, then by term
    int width;
    int experts;
    int chosen;
    int terms;
    bool renormalise;
    ExpertMatrices routed;
    ExpertMatrices shared;

    [[nodiscard]] __host__ __device__ int padded_hidden() const {
        return round_up(max(routed.hidden_width, shared.hidden_width), tile_values);
    }
    [[nodiscard]] __device__ const ExpertMatrices& matrices_of(int term) const {
        return term < chosen ? routed : shared;
    }
    [[nodiscard]] __device__ float* hidden_of(int token, int term) const {
        return hidden + (token * terms + term) * padded_hidden();
    }

    // Shared memory holds the weights, and then their operand as q8_1.

    [[nodiscard]] __host__ __device__ RingShape gate_up_ring() const {
        return {2, max(max(routed.gate.strip_bytes, routed.up.strip_bytes),
                       max(shared.gate.strip_bytes, shared.up.strip_bytes))};
    }
    [[nodiscard]] __host__ __device__ RingShape down_ring() const {
        return {1, chosen * routed.down.strip_bytes + shared.down.strip_bytes};
    }
    [[nodiscard]] std::size_t gate_up_bytes() const {
        return gate_up_ring().bytes() + StagedColumns::bytes(ceil_div(width, tile_values), 1);
    }
    [[nodiscard]] std::size_t down_bytes() const {
        return down_ring().bytes() + StagedColumns::bytes(terms * padded_hidden() / tile_values, 1);
    }
};

/// Multiplies every `step`th tile of a strip, from `first`. Lanes r and r + 16 get the sum of row r.
__device__ float multiply_strip(DataType type, const std::byte* strip, int first, int step, int tiles,
                                const StagedColumns& operand, int first_tile) {
    const ColumnCursor<1> cursor(operand);
    float2 rows{};
    with_tile<AnyTile>(type, [&]<class Tile>() {
        TileSums<Tile> sums(cursor);
#pragma unroll(Tile::Code::bits == 4 ? 4 : 1)
        for (int tile = first; tile < tiles; tile += step) {
            sums.add(reinterpret_cast<const Tile*>(strip)[tile], first_tile + tile);
        }
        rows = sums.rows();
    });
    return __shfl_sync(whole_warp, lane_index() % 2 == 0 ? rows.x : rows.y,
                       lane_index() % row_pairs * 4 + lane_index() / row_pairs % 2);
}

/// Called by a whole warp. The address and the size are multiples of 16.
__device__ void prefetch_run(const std::byte* first, int bytes) {
#if __CUDA_ARCH__ >= 900
    if (lane_index() == 0 && bytes > 0) {
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(bytes) : "memory");
    }
#else
    for (int offset = lane_index() * 64; offset < bytes; offset += warp_threads * 64) {
        prefetch(first + offset);
    }
#endif
}

/// The shared expert's weights are asked for at once, and a chosen one's as soon as its rank is known.
__device__ void fetch_gate_and_up(const ExpertsArguments& arguments, Ring& ring, int token, int term,
                                  int strip) {
    int expert = 0;
    if (term < arguments.chosen) {
        await_predecessors();
        with_ranking(arguments.logits + token * arguments.experts, arguments.experts, [&](auto ranking) {
#pragma unroll 1
            for (int slot = 0; slot <= term; ++slot) {
                expert = ranking.next().index;
            }
        });
    }
    const ExpertMatrices& matrices = arguments.matrices_of(term);
    for (const ExpertStack* stack : {&matrices.gate, &matrices.up}) {
        ring.copy<Reuse::none>(ring.acquire(), stack->strip(expert, strip), stack->strip_bytes);
        ring.publish();
    }
    // With its own weights in place, each block of an expert brings a share of its down matrix into L2.
    ring.await_fewer_in_flight(1);
    const int share = round_up(
        static_cast<int>(matrices.down.expert_bytes) / ceil_div(matrices.hidden_width, strip_rows), 16);
    prefetch_run(matrices.down.strip(expert, 0) + strip * share,
                 min(share, static_cast<int>(matrices.down.expert_bytes) - strip * share));
    await_copies();
}

/// Quantizing does not depend on scale, so a norm only gives this warp's sum of squares, to divide by later.
__device__ float stage_input(const ExpertsArguments& arguments, int token, int warp,
                             const StagedColumns& operand) {
    const int halves = round_up(arguments.width, tile_values) / half_values;
    float squares = 0;
#pragma unroll 1
    for (int first = warp * warp_threads; first < halves; first += gate_up_warps * warp_threads) {
        const int half = first + lane_index();
        const int offset = half * half_values;
        HalfGroup values;
        if (offset < arguments.width) {
            values = HalfGroup::load(arguments.input + token * arguments.width + offset);
            const bool weighted = arguments.norm_weight != nullptr;
            const HalfGroup weights =
                weighted ? HalfGroup::load(arguments.norm_weight + offset) : HalfGroup{};
#pragma unroll
            for (int i = 0; i < half_values; ++i) {
                squares = fmaf(values.values[i], values.values[i], squares);
                values.values[i] *= weighted ? weights.values[i] : 1.0F;
            }
        }
        const QuantizedHalf quantized = quantize(values);
        if (half < halves) {
            operand.store(0, half, quantized);
        }
    }
    return warp_sum(squares);
}

/// Its successor may start only once the logits are complete, since that reads them early.
__global__ void __maxnreg__(64) experts_gate_up(const __grid_constant__ ExpertsArguments arguments) {
    __shared__ RingBarriers barriers;
    __shared__ float squares[gate_up_warps];
    __shared__ float partials[2][gate_up_warps][strip_rows];
    extern __shared__ __align__(128) std::byte experts_memory[];
    const int token = blockIdx.y;
    const int routed_strips = ceil_div(arguments.routed.hidden_width, strip_rows);
    const int term = min(static_cast<int>(blockIdx.x) / routed_strips, arguments.chosen);
    const int strip = blockIdx.x - term * routed_strips;
    const ExpertMatrices& matrices = arguments.matrices_of(term);
    const int tiles = ceil_div(arguments.width, tile_values);
    const StagedColumns operand{experts_memory + arguments.gate_up_ring().bytes(), tiles, 1};
    Ring ring(barriers, experts_memory, arguments.gate_up_ring(), gate_up_warps);
    const int warp = warp_index();
    if (warp == gate_up_warps) {
        fetch_gate_and_up(arguments, ring, token, term, strip);
        return;
    }

    await_predecessors();
    admit_successor();
    const float warp_squares = stage_input(arguments, token, warp, operand);
    if (lane_index() == 0) {
        squares[warp] = warp_squares;
    }
    synchronise_first_warps<gate_up_warps>();
#pragma unroll 1
    for (int which = 0; which < 2; ++which) {
        const DataType type = which == 0 ? matrices.gate.type : matrices.up.type;
        const float sum = multiply_strip(type, ring.front(), warp, gate_up_warps, tiles, operand, 0);
        ring.pop();
        if (lane_index() < strip_rows) {
            partials[which][warp][lane_index()] = sum;
        }
    }
    synchronise_first_warps<gate_up_warps>();

    const int row = strip * strip_rows + threadIdx.x;
    if (threadIdx.x < strip_rows && row < matrices.hidden_width) {
        float total_squares = 0;
        float gate = 0;
        float up = 0;
        for (int part = 0; part < gate_up_warps; ++part) {
            total_squares += squares[part];
            gate += partials[0][part][threadIdx.x];
            up += partials[1][part][threadIdx.x];
        }
        const float mean = total_squares / static_cast<float>(arguments.width);
        const float scale = arguments.normalises ? rsqrtf(mean + arguments.epsilon) : 1.0F;
        arguments.hidden_of(token, term)[row] = silu(gate * scale) * (up * scale);
    }
}

__device__ void fetch_down(const ExpertsArguments& arguments, Ring& ring, int token, int strip,
                           float* weights) {
    std::byte* strips = ring.acquire();
    const auto fetch = [&](int term, int expert) {
        const ExpertStack& stack = arguments.matrices_of(term).down;
        ring.copy<Reuse::none>(strips + term * arguments.routed.down.strip_bytes, stack.strip(expert, strip),
                               stack.strip_bytes);
    };
    if (arguments.terms > arguments.chosen) {
        fetch(arguments.chosen, 0);
    }
    with_ranking(arguments.logits + token * arguments.experts, arguments.experts, [&](auto ranking) {
        const float weight = ranking.choose(arguments.chosen, arguments.renormalise, fetch);
        if (lane_index() < arguments.chosen) {
            weights[lane_index()] = weight;
        }
    });
    ring.publish();
    if (arguments.terms > arguments.chosen && lane_index() == 0) {
        weights[arguments.chosen] = sigmoid(__ldcg(arguments.shared_logits + token));
    }
    await_copies();
}

__global__ void __maxnreg__(64) experts_down(const __grid_constant__ ExpertsArguments arguments) {
    __shared__ RingBarriers barriers;
    __shared__ float weights[max_chosen_experts + 1];
    __shared__ float results[max_chosen_experts + 1][strip_rows];
    extern __shared__ __align__(128) std::byte experts_memory[];
    admit_successor();
    const int token = blockIdx.y;
    const int term_warps = blockDim.x / warp_threads - 1;
    const int padded = arguments.padded_hidden();
    const StagedColumns operand{experts_memory + arguments.down_ring().bytes(),
                                arguments.terms * padded / tile_values, 1};
    Ring ring(barriers, experts_memory, arguments.down_ring(), term_warps);
    const int warp = warp_index();
    const int row = blockIdx.x * strip_rows + threadIdx.x;
    const bool has_row = threadIdx.x < strip_rows && row < arguments.width;
    float addend = -0.0F;
    if (warp == term_warps) {
        fetch_down(arguments, ring, token, blockIdx.x, weights);
    } else {
        await_predecessors();
        if (has_row && arguments.addend != nullptr) {
            addend = arguments.addend[token * arguments.width + row];
        }
#pragma unroll 1
        for (int term = warp; term < arguments.terms; term += term_warps) {
            const ExpertMatrices& matrices = arguments.matrices_of(term);
            const int tiles = ceil_div(matrices.hidden_width, tile_values);
#pragma unroll 2
            for (int first = 0; first < tiles * tile_values; first += warp_threads * half_values) {
                const int offset = first + lane_index() * half_values;
                const QuantizedHalf quantized =
                    quantize(offset < matrices.hidden_width
                                 ? HalfGroup::load(arguments.hidden_of(token, term) + offset)
                                 : HalfGroup{});
                if (offset < padded) {
                    operand.store(0, (term * padded + offset) / half_values, quantized);
                }
            }
            __syncwarp();
            const std::byte* strip = ring.front() + term * arguments.routed.down.strip_bytes;
            const float sum =
                multiply_strip(matrices.down.type, strip, 0, 1, tiles, operand, term * padded / tile_values);
            if (lane_index() < strip_rows) {
                results[term][lane_index()] = sum;
            }
        }
    }
    __syncthreads();
    if (has_row) {
        float sum = -0.0F;
        for (int term = 0; term < arguments.terms; ++term) {
            sum += results[term][threadIdx.x] * weights[term];
        }
        arguments.output[token * arguments.width + row] = sum + addend;
    }
}

/// With no addresses where there is no site.
ExpertsArguments shape_of(const Graph& graph, const Experts& op, const Site* site = nullptr) {
    const auto matrices_of = [&](const FeedForward& matrices) {
        const auto stack = [&](TensorId id) {
            return ExpertStack::of(graph[id], site != nullptr ? site->addresses[id] : nullptr);
        };
        return ExpertMatrices{stack(matrices.gate), stack(matrices.up), stack(matrices.down),
                              static_cast<int>(graph[matrices.gate].rows)};
    };
    return {.normalises = op.norm.has_value(),
            .epsilon = op.norm ? op.norm->epsilon : 0,
            .width = static_cast<int>(graph[op.input].width),
            .experts = static_cast<int>(graph[op.logits].width),
            .chosen = static_cast<int>(op.chosen),
            .terms = static_cast<int>(op.chosen) + (op.shared ? 1 : 0),
            .renormalise = op.renormalise,
            .routed = matrices_of(op.stacks),
            .shared = op.shared ? matrices_of(op.shared->matrices) : ExpertMatrices{}};
}

} // namespace

std::size_t workspace_bytes(const Graph& graph, const Experts& op) {
    const ExpertsArguments shape = shape_of(graph, op);
    return sizeof(float) * graph[op.input].rows * shape.terms * shape.padded_hidden();
}

std::size_t shared_bytes(const Graph& graph, const Experts& op) {
    const ExpertsArguments shape = shape_of(graph, op);
    return std::max(shape.gate_up_bytes(), shape.down_bytes());
}

Launches lower(const Site& site, const Experts& op) {
    ExpertsArguments arguments = shape_of(site.graph, op, &site);
    arguments.input = site.at(op.input);
    arguments.norm_weight = op.norm ? site.at(op.norm->weight) : nullptr;
    arguments.logits = site.at(op.logits);
    arguments.shared_logits = op.shared ? site.at(op.shared->logit) : nullptr;
    arguments.addend = site.at(op.addend);
    arguments.output = site.at(op.output);
    arguments.hidden = reinterpret_cast<float*>(site.workspace);

    const int tokens = site.rows(op.input);
    const int hidden_strips = arguments.chosen * ceil_div(arguments.routed.hidden_width, strip_rows) +
                              ceil_div(arguments.shared.hidden_width, strip_rows);
    const Grid gate_up{
        {hidden_strips, tokens}, (gate_up_warps + 1) * warp_threads, arguments.gate_up_bytes()};
    const Grid down{{ceil_div(arguments.width, strip_rows), tokens},
                    (std::min(arguments.terms, most_down_warps) + 1) * warp_threads,
                    arguments.down_bytes()};
    return {make_launch(experts_gate_up, gate_up, arguments), make_launch(experts_down, down, arguments)};
}

} // namespace fuselab::engine::cuda
