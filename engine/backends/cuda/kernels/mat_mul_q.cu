// Weights times many columns on the tensor cores. Weights are turned into f16 in registers, straight from
// their tiles, so prefill needs no second copy of the model.
//
// Each of a block's first eight warps multiplies one strip of a task, and four more feed them. Blocks that
// share a task leave their sums in the workspace, and the last to arrive adds them up, always in the same
// order.
//
// In place over the addend: an element is read by the thread that writes it, or before its block arrives.
#include "engine/backends/cuda/kernels/dequantize.cuh"
#include "engine/backends/cuda/kernels/floats.cuh"
#include "engine/backends/cuda/kernels/mat_mul_tasks.cuh"
#include "engine/graph/functions.hpp"

namespace fuselab::engine::cuda {
namespace {

/// A warp's weights for one step, from its place in a slot.
template <class Tile>
class StepWeights {
public:
    __device__ StepWeights(const std::byte* tiles, int warp)
        : share_(reinterpret_cast<const Tile*>(tiles)[warp].share()) {}

    __device__ void unpack(int panel, int step, FragmentA& fragment) const {
        dequantize_fragment(share_, 2 * panel + step / 2, step % 2, fragment);
    }

private:
    typename Tile::Share share_;
};

template <class Value>
    requires(sizeof(Value) == 2)
class StepWeights<Value> {
public:
    __device__ StepWeights(const std::byte* tiles, int warp) : lines_(tiles + warp * float_tile_bytes) {}

    __device__ void unpack(int panel, int step, FragmentA& fragment) const {
        const uint4 all = load_matrices(lines_ + panel * strip_rows * line_bytes +
                                        swizzled_offset(lane_index() % 16, 2 * step + lane_index() / 16));
        const std::uint32_t pairs[] = {all.x, all.y, all.z, all.w};
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            fragment[i] = std::is_same_v<Value, half> ? pairs[i]
                                                      : pack_halves(__uint_as_float(pairs[i] << 16),
                                                                    __uint_as_float(pairs[i] & 0xffff0000U));
        }
    }

private:
    const std::byte* lines_;
};

template <int Columns, class Family>
class Multiplier {
public:
    __device__ Multiplier(const MatMulArguments& arguments, Ring ring, Trades& trades, int warp)
        : arguments_(arguments), segments_(arguments), ring_(ring), trades_(trades), warp_(warp) {}

    __device__ __forceinline__ void run() {
        for (Segment segment; segments_.next(segment);) {
            Sums sums = {};
            if (segment.matrix->addend != nullptr && segment.first_tile == 0) {
                load_addend(segment, sums);
            }
            accumulate(segment.matrix->type, segment.end_tile - segment.first_tile, sums);
            if (segment.shared_task < 0 || gather_parts(segment, sums)) {
                arguments_.products.gated ? store_gated(segment, sums) : store(segment, sums);
            }
        }
    }

private:
    static constexpr int runs = Columns / 8;
    using Sums = float[runs][4];

    /// Inlined throughout, since panels cannot be in flight across a call.
    __device__ __forceinline__ void accumulate(DataType type, int steps, Sums& sums) {
        if constexpr (std::is_same_v<Family, HighBit>) {
            if (type == DataType::f16) {
                return accumulate<half>(steps, sums);
            }
            if (type == DataType::bf16) {
                return accumulate<nv_bfloat16>(steps, sums);
            }
        }
        with_tile<Family>(type, [&]<class Tile>()
                                    __attribute__((always_inline)) { accumulate<Tile>(steps, sums); });
    }

    /// Each panel is unpacked while the one before is multiplied. The first starts ahead of the loop: else
    /// the compiler holds registers for every type's panel at once, runs short, and overlaps nothing.
    template <class Format>
    __device__ __forceinline__ void accumulate(int steps, Sums& sums) {
        static_assert(slot_panels == 2);
        FragmentA weights[slot_panels][panel_steps];
        Ring behind = ring_;
        Step<Format> step = next_step<Format>();
        settle(sums);
        start(step, 0, weights[0], sums);
#pragma unroll 1
        for (int left = steps - 1;; --left) {
            start(step, 1, weights[1], sums);
            if (left == 0) {
                break;
            }
            step = next_step<Format>();
            start(step, 0, weights[0], sums);
            behind.pop();
        }
        await_panels(sums);
        behind.pop();
    }

    template <class Format>
    struct Step {
        Panel panels;
        StepWeights<Format> weights;
    };

    template <class Format>
    __device__ __forceinline__ Step<Format> next_step() {
        const std::byte* slot = ring_.front();
        ring_.skip();
        if (segments_.gathers()) {
            show_lane_copies_to_tensor_cores();
        }
        return {Panel::at(slot), {slot + Feeder<Columns>::weights_offset, warp_}};
    }

    /// Returns once the panel before this one is done.
    template <class Format>
    __device__ __forceinline__ void start(const Step<Format>& step, int panel,
                                          FragmentA (&weights)[panel_steps], Sums& sums) const {
#pragma unroll
        for (int i = 0; i < panel_steps; ++i) {
            step.weights.unpack(panel, i, weights[i]);
        }
        start_panel(sums, weights, step.panels + panel * Feeder<Columns>::panel_bytes);
        await_earlier_panels();
    }

    /// Whether this block was the last of those that share the task. It then has the whole sums.
    __device__ bool gather_parts(const Segment& segment, Sums& sums) const {
        const int tiles = ceil_div(arguments_.products.width, tile_values);
        const int first_block = segment.shared_task * tiles / arguments_.steps_per_block;
        const int last_block = ((segment.shared_task + 1) * tiles - 1) / arguments_.steps_per_block;
        const auto part_of = [&](int block) {
            return arguments_.partials + (block + segment.shared_task) * runs * product_threads + threadIdx.x;
        };
#pragma unroll
        for (int run = 0; run < runs; ++run) {
            if (8 * run < segment.columns) {
                __stcg(part_of(blockIdx.x) + run * product_threads,
                       {sums[run][0], sums[run][1], sums[run][2], sums[run][3]});
            }
            sums[run][0] = sums[run][1] = sums[run][2] = sums[run][3] = 0;
        }
        if (!is_last_of(last_block - first_block + 1, arguments_.arrivals[segment.shared_task])) {
            return false;
        }
#pragma unroll(128 / Columns)
        for (int block = first_block; block <= last_block; ++block) {
#pragma unroll
            for (int run = 0; run < runs; ++run) {
                const float4 part =
                    8 * run < segment.columns ? __ldcg(part_of(block) + run * product_threads) : float4{};
                sums[run][0] += part.x;
                sums[run][1] += part.y;
                sums[run][2] += part.z;
                sums[run][3] += part.w;
            }
        }
        return true;
    }

    /// `arrives_last`, for the product warps alone.
    __device__ static bool is_last_of(unsigned blocks, int& counter) {
        __shared__ unsigned earlier;
        synchronise_first_warps<product_warps>();
        if (threadIdx.x == 0) {
            earlier = count_arrival(counter, blocks);
        }
        synchronise_first_warps<product_warps>();
        return earlier == blocks - 1;
    }

    /// The gate's warp finishes rows r and the up matrix's rows r + 8. Each leaves them first in a run's
    /// sums.
    __device__ void apply_gate(Sums& sums) const {
        const bool has_gate = warp_ % 2 == 0;
#pragma unroll
        for (int run = 0; run < runs; run += 2) {
            float4(&buffer)[product_threads] = trades_[run / 2 % 2];
            const auto spare = [&](int k) {
                return has_gate ? sums[run + k / 2][2 + k % 2] : sums[run + k / 2][k % 2];
            };
            buffer[threadIdx.x] = {spare(0), spare(1), spare(2), spare(3)};
            asm volatile("bar.sync %0, %1;" ::"r"(2 + warp_ / 2), "n"(2 * warp_threads) : "memory");
            const float4 four = buffer[threadIdx.x ^ warp_threads];
            const float theirs[] = {four.x, four.y, four.z, four.w};
#pragma unroll
            for (int k = 0; k < 4; ++k) {
                float (&own)[4] = sums[run + k / 2];
                own[k % 2] =
                    silu(has_gate ? own[k % 2] : theirs[k]) * (has_gate ? theirs[k] : own[2 + k % 2]);
            }
        }
    }

    __device__ int own_row(const Segment& segment) const {
        return segments_.first_row_of(segment, warp_) + lane_index() / 4;
    }

    __device__ void load_addend(const Segment& segment, Sums& sums) const {
        const int row = own_row(segment);
        const int rows_left = segment.matrix->rows - row;
        const int stride = segment.matrix->addend_stride;
        const float* addend = segment.matrix->addend + row;
        for_each_column(segment, [&](int column, int run, int i) {
            sums[run][i] = rows_left > 0 ? addend[column * stride] : 0;
            sums[run][i + 2] = rows_left > row_pairs ? addend[column * stride + row_pairs] : 0;
        });
    }

    __device__ void store(const Segment& segment, const Sums& sums) const {
        const int row = own_row(segment);
        const int rows = segment.matrix->rows;
        float* output = segment.matrix->output + row;
        for_each_column(segment, [&](int column, int run, int i) {
            if (row < rows) {
                output[column * rows] = sums[run][i];
            }
            if (row + row_pairs < rows) {
                output[column * rows + row_pairs] = sums[run][i + 2];
            }
        });
    }

    __device__ void store_gated(const Segment& segment, Sums& sums) const {
        apply_gate(sums);
        const int row = own_row(segment) + warp_ % 2 * row_pairs;
        const int rows = segment.matrix->rows;
        float* output = segment.matrix->output;
        if (!arguments_.products.converts) {
            for_each_column(segment, [&](int column, int run, int i) {
                if (row < rows) {
                    output[column * rows + row] = sums[run][i];
                }
            });
            return;
        }
        std::byte* panel = reinterpret_cast<std::byte*>(output) + row % 8 * sizeof(half) +
                           std::size_t{line_bytes} * arguments_.products.columns * (row / panel_values);
        for_each_column(segment, [&](int column, int run, int i) {
            if (row < rows) {
                *reinterpret_cast<std::uint16_t*>(panel + swizzled_offset(column, row / 8 % line_pieces)) =
                    pack_halves(sums[run][i], 0);
            }
        });
    }

    /// Calls `action(column, run, i)` for each of this thread's columns, whose rows are sums[run][i] and [i +
    /// 2].
    template <class Action>
    __device__ void for_each_column(const Segment& segment, Action&& action) const {
        const int first = 2 * (kept(lane_index()) % 4); // else every index holds a register throughout
#pragma unroll
        for (int run = 0; run < runs; ++run) {
#pragma unroll
            for (int i = 0; i < 2; ++i) {
                const int index = 8 * run + first + i;
                const int column = segments_.column_of(segment, min(index, segment.columns - 1));
                if (index < segment.columns) {
                    action(column, run, i);
                }
            }
        }
    }

    const MatMulArguments& arguments_;
    Segments<Columns> segments_;
    Ring ring_;
    Trades& trades_;
    int warp_;
};

template <int Columns, class Family>
__global__ void __launch_bounds__(mat_mul_threads, 1)
    mul_mat_q(const __grid_constant__ MatMulArguments arguments) {
    __shared__ RingBarriers barriers;
    extern __shared__ __align__(panel_alignment) std::byte mat_mul_memory[];
    admit_successor();
    const Ring ring(*kept_shared(&barriers), kept_shared(mat_mul_memory), arguments.ring, product_warps,
                    feeding_warps);
    const int warp = warp_index();
    const int feeder = warp - product_warps;
    // Weights depend on nothing, unless experts are being chosen.
    if (feeder < 0 || feeder >= weight_warps || arguments.sorted.count != nullptr) {
        await_predecessors();
    }
    if (feeder >= 0) {
        Feeder<Columns>(arguments, ring).run(feeder);
    } else {
        auto& trades = *reinterpret_cast<Trades*>(mat_mul_memory + arguments.ring.bytes());
        Multiplier<Columns, Family>(arguments, ring, trades, warp).run();
    }
}

template <class Family>
auto mat_mul_kernel(int columns) {
    switch (columns) {
    case 32:
        return mul_mat_q<32, Family>;
    case 64:
        return mul_mat_q<64, Family>;
    case 128:
        return mul_mat_q<128, Family>;
    default:
        no_kernel_for("width of task");
    }
}

} // namespace

Launches tensor_core_product(const Site& site, const Products& products) {
    MatMulPlan plan = plan_mat_mul(site.card, products);
    plan.arguments.partials = reinterpret_cast<float4*>(site.workspace);
    plan.arguments.arrivals = site.arrivals;
    Launches launches;
    if (products.experts != nullptr) {
        plan.arguments.sorted = ExpertRuns::in(site.workspace, products.columns);
        launches.push_back(sort_by_expert_launch(products.experts, products.columns, plan.task_columns,
                                                 plan.arguments.sorted));
    }
    launches.push_back(with_family(products, [&]<class Family>() {
        return make_launch(mat_mul_kernel<Family>(plan.task_columns), plan.grid, plan.arguments);
    }));
    return launches;
}

} // namespace fuselab::engine::cuda
