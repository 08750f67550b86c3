// Quantized weights times a few columns: the kernel that decoding spends its time in.
//
// A block, one to a multiprocessor, owns a run of strips. Its last warp streams their tiles into a ring, and
// starts before the kernels ahead have finished, since weights depend on nothing: memory stays busy while the
// activation is awaited and quantized. The other eight warps bring the activation into shared memory, share
// out the tiles of every slot, and add up their partial sums after a batch of strips, a thread for each
// output.
//
// In place over the addend: the thread that reads an element is the one that writes it.
#include "engine/backends/cuda/kernels/mat_vec_plan.cuh"
#include "engine/backends/cuda/kernels/mat_vec_staging.cuh"
#include "engine/backends/cuda/kernels/tile_dot.cuh"
#include "engine/graph/functions.hpp"

namespace fuselab::engine::cuda {
namespace {

__device__ void synchronise_dot_warps() {
    asm volatile("bar.sync 1, %0;" ::"n"(dot_threads) : "memory");
}

template <int Columns, class Prologue, class Epilogue>
class MatVecBlock {
public:
    __device__ MatVecBlock(const MatVecArguments& arguments, MatVecShared& shared, std::byte* memory)
        : products_(arguments.products),
          shared_(*kept_shared(&shared)),
          ring_(shared.barriers, memory, arguments.ring, dot_warps),
          slot_tiles_(kept(arguments.slot_tiles)),
          tiles_(kept(ceil_div(products_.width, tile_values))),
          first_strip_(blockIdx.x * arguments.strips_per_block),
          end_strip_(min(first_strip_ + arguments.strips_per_block, arguments.strips)),
          first_column_(blockIdx.y * Columns),
          activations_(QuantizedRows::in(kept_shared(memory + arguments.ring.bytes()),
                                         Columns * tiles_ * tile_values)) {}

    __device__ void stream_weights(const MatVecArguments& arguments) {
        if (arguments.awaits_experts) {
            await_predecessors();
            admit_successor();
        }
        const int expert = products_.experts != nullptr ? __ldcg(products_.experts + first_column_) : 0;
        for (int strip = first_strip_; strip < end_strip_; ++strip) {
            int index = strip;
            const Matrix& matrix = matrix_of(index);
            const int bytes = tile_bytes(matrix.type);
            const std::byte* source = matrix.weights + expert * matrix.expert_bytes +
                                      static_cast<std::size_t>(index) * tiles_ * bytes;
            for (int tile = 0; tile < tiles_; tile += slot_tiles_) {
                ring_.await_fewer_in_flight(arguments.slots_in_flight);
                ring_.copy<Reuse::none>(ring_.acquire(), source + tile * bytes,
                                        min(slot_tiles_, tiles_ - tile) * bytes);
                ring_.publish();
            }
        }
        if (arguments.lookahead.count > 0) {
            ring_.await_fewer_in_flight(1);
            arguments.lookahead.fetch_until([&] { return ring_.is_drained(); }, shared_.spare);
        }
        await_copies();
    }

    /// Latency is what counts here, so all that can be is worked out before the wait.
    __device__ void multiply(int warp) {
        const Staging<Columns, Prologue> staging(products_, activations_, tiles_, first_column_);
        Output output = output_of(first_strip_);
        output = {kept(output.address), kept(output.addend)};
        await_predecessors();
        staging.run(warp, shared_.squares);
#pragma unroll 1
        for (int batch = first_strip_; batch < end_strip_; batch += batch_strips) {
            if (batch != first_strip_) {
                output = output_of(batch);
            }
            // Asked for now, so that it has arrived by the time it is needed.
            const float addend = adds && output.addend != nullptr ? *output.addend : 0.0F;
            synchronise_dot_warps();
            multiply_batch(batch, warp);
            synchronise_dot_warps();
            finish(output.address, addend);
        }
    }

private:
    static constexpr bool normalises = std::is_same_v<Prologue, Normalise>;
    static constexpr bool gated = std::is_same_v<Epilogue, Glu>;
    static constexpr bool adds = std::is_same_v<Epilogue, Residual>;
    static constexpr int batch_rows = dot_threads / Columns;
    static constexpr int batch_strips = batch_rows / strip_rows;

    /// What one thread writes at the end of a batch.
    struct Output {
        float* address = nullptr;
        const float* addend = nullptr;
    };

    /// Also makes `strip` relative to that matrix.
    __device__ const Matrix& matrix_of(int& strip) const {
        if constexpr (gated) {
            const int matrix = strip % 2;
            strip /= 2;
            return products_.matrices[matrix];
        } else {
            return locate(products_, strip_rows, strip);
        }
    }

    /// The end of the strips from this one on that are sure to be of its type.
    __device__ int end_of_kind(int strip) const {
        if constexpr (gated) {
            return products_.matrices[0].type == products_.matrices[1].type ? end_strip_ : strip + 1;
        } else {
            int index = strip;
            const Matrix& matrix = matrix_of(index);
            return strip - index + ceil_div(matrix.rows, strip_rows);
        }
    }

    __device__ void multiply_batch(int batch, int warp) {
        const int batch_end = min(batch + batch_strips, end_strip_);
        float* partials = shared_.partials[warp];
#pragma unroll 1
        for (int strip = batch; strip < batch_end;) {
            const int end = min(end_of_kind(strip), batch_end);
            int index = strip;
            with_tile(matrix_of(index).type, [&]<class Tile>() {
#pragma unroll 1
                for (; strip < end; ++strip, partials += strip_rows) {
                    multiply_strip<Tile>(warp, partials);
                }
            });
        }
    }

    template <class Tile>
    __device__ void multiply_strip(int warp, float* partials) {
        float sums[Columns][2] = {};
#pragma unroll 1
        for (int first = 0; first < tiles_; first += slot_tiles_) {
            const auto* tiles = reinterpret_cast<const Tile*>(ring_.front());
            const int count = min(slot_tiles_, tiles_ - first);
            const auto add = [&](int tile) {
                accumulate_tile(tiles[tile], activations_, (first + tile) * tile_groups, tiles_ * tile_groups,
                                sums);
            };
            if (Columns == 1 && warp + dot_warps < count) { // two at once hide each other's latency
                add(warp);
                add(warp + dot_warps);
            } else {
#pragma unroll 1
                for (int tile = warp; tile < count; tile += dot_warps) {
                    add(tile);
                }
            }
            ring_.pop();
        }
        // Four lanes share each pair of rows. They trade so that lane r ends with the whole of row r.
        const bool takes_upper = (lane_index() & 8) != 0;
#pragma unroll
        for (int column = 0; column < Columns; ++column) {
            float sum = takes_upper ? sums[column][1] : sums[column][0];
            sum += __shfl_xor_sync(whole_warp, takes_upper ? sums[column][0] : sums[column][1], 8);
            sum += __shfl_xor_sync(whole_warp, sum, 16);
            if (lane_index() < strip_rows) {
                partials[column * batch_rows + lane_index()] = sum;
            }
        }
    }

    __device__ Output output_of(int batch) const {
        const int column = first_column_ + threadIdx.x / batch_rows;
        int strip = batch + threadIdx.x % batch_rows / strip_rows;
        if (strip >= end_strip_ || column >= products_.columns || (gated && strip % 2 == 1)) {
            return {};
        }
        const Matrix& matrix = matrix_of(strip);
        const int row = strip * strip_rows + threadIdx.x % strip_rows;
        if (row >= matrix.rows) {
            return {};
        }
        return {matrix.output + static_cast<std::size_t>(column) * matrix.rows + row,
                adds && matrix.addend != nullptr ? matrix.addend + column * matrix.addend_stride + row
                                                 : nullptr};
    }

    __device__ void finish(float* output, float addend) const {
        if (output == nullptr) {
            return;
        }
        float scale = 1;
        if constexpr (normalises) {
            float squares = 0;
            for (const float part : shared_.squares[threadIdx.x / batch_rows]) {
                squares += part;
            }
            scale = rsqrtf(squares / static_cast<float>(products_.width) + products_.epsilon);
        }
        const auto product = [&](int index) {
            float sum = 0;
            for (const auto& partials : shared_.partials) {
                sum += partials[index];
            }
            return sum * scale;
        };
        if constexpr (gated) {
            *output = silu(product(threadIdx.x)) * product(threadIdx.x + strip_rows);
        } else {
            *output = product(threadIdx.x) + addend;
        }
    }

    const Products& products_;
    MatVecShared& shared_;
    Ring ring_;
    int slot_tiles_;
    int tiles_; // in a strip
    int first_strip_;
    int end_strip_;
    int first_column_;
    QuantizedRows activations_;
};

/// With one column, 80 registers are the fewest that spill nothing. They leave room for attention on the same
/// multiprocessor.
template <int Columns, class Prologue, class Epilogue>
__global__ void __maxnreg__(Columns == 1 ? 80 : 96)
    mul_mat_vec_q(const __grid_constant__ MatVecArguments arguments) {
    __shared__ MatVecShared shared;
    extern __shared__ __align__(128) std::byte mat_vec_memory[];
    if (!arguments.awaits_experts) {
        admit_successor();
    }
    MatVecBlock<Columns, Prologue, Epilogue> block(arguments, shared, mat_vec_memory);
    const int warp = warp_index();
    if (warp == dot_warps) {
        block.stream_weights(arguments);
    } else {
        block.multiply(warp);
    }
}

template <int Columns>
Launch launch_for(const Site& site, const MatMul& op, const MatVecPlan& plan) {
    return with_epilogue(plan.arguments.products, op, [&]<class Epilogue>() {
        const auto kernel = site.graph[op.input].type == DataType::q8_1
                                ? mul_mat_vec_q<Columns, Ready, Epilogue>
                            : op.norm ? mul_mat_vec_q<Columns, Normalise, Epilogue>
                                      : mul_mat_vec_q<Columns, Quantize, Epilogue>;
        return make_launch(kernel, plan.grid, plan.arguments);
    });
}

} // namespace

Launch quantized_mat_vec(const Site& site, const MatMul& op, const Products& products) {
    const MatVecPlan plan = plan_mat_vec(site, op, products);
    switch (plan.block_columns) {
    case 8:
        return launch_for<8>(site, op, plan);
    case 4:
        return launch_for<4>(site, op, plan);
    case 2:
        return launch_for<2>(site, op, plan);
    default:
        return launch_for<1>(site, op, plan);
    }
}

} // namespace fuselab::engine::cuda
