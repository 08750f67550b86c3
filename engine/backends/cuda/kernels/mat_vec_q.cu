// Quantized weights times a few columns: the kernel that decoding spends its time in.
//
// A block, one to a multiprocessor, owns a run of strips. Its last warp streams their tiles into a ring, and
// starts before the kernels ahead have finished, since weights depend on nothing: memory stays busy while the
// activation is awaited and quantized. The other eight warps bring the activation into shared memory, take
// the strips' chunks in turn, and add up their partial sums after a batch of strips, a thread for each
// output. A partial sum is named by its first chunk, not by its warp, so no result depends on how strips were
// dealt out.
//
// In place over the addend: the thread that reads an element is the one that writes it.
#include "engine/backends/cuda/kernels/mat_vec_staging.cuh"
#include "engine/graph/functions.hpp"

namespace fuselab::engine::cuda {
namespace {

template <int Columns, class Family>
class MatVecBlock {
public:
    __device__ MatVecBlock(const MatVecArguments& arguments, MatVecShared& shared, std::byte* memory)
        : arguments_(arguments),
          products_(arguments.products),
          shared_(shared),
          ring_(*kept_shared(&shared.barriers), kept_shared(memory), arguments.ring, dot_warps),
          tiles_(kept(ceil_div(products_.width, tile_values))),
          chunks_(kept(ceil_div(tiles_, chunk))),
          first_strip_(blockIdx.x * arguments.strips_per_block),
          end_strip_(min(first_strip_ + arguments.strips_per_block, arguments.strips)),
          first_column_(blockIdx.y * arguments.block_columns),
          staged_{memory + arguments.ring.bytes(), tiles_, Columns == 1 ? 1 : arguments.block_columns},
          partials_(reinterpret_cast<float*>(staged_.halves(staged_.columns))) {}

    __device__ void stream_weights() {
        if (arguments_.awaits_experts) {
            await_predecessors();
            admit_successor();
        }
        const int expert = products_.experts != nullptr ? __ldcg(products_.experts + first_column_) : 0;
        const int chunk_bytes = arguments_.ring.slot_bytes / dot_warps;
        std::byte* slot = nullptr;
        int place = 0; // in the slot
#pragma unroll 1
        for (int strip = first_strip_; strip < end_strip_; ++strip) {
            int index = strip;
            const Matrix& matrix = matrix_of(index);
            const int bytes = matrix.tile_bytes;
            const std::byte* source = matrix.weights + expert * matrix.expert_bytes +
                                      static_cast<std::size_t>(index) * tiles_ * bytes;
#pragma unroll 1
            for (int tile = 0; tile < tiles_;) {
                if (place == 0) {
                    ring_.await_fewer_in_flight(arguments_.slots_in_flight);
                    slot = ring_.acquire();
                }
                const int count = min((dot_warps - place) * chunk, tiles_ - tile);
                ring_.copy<Reuse::none>(slot + place * chunk_bytes, source + tile * bytes, count * bytes);
                tile += count;
                place = (place + ceil_div(count, chunk)) % dot_warps;
                if (place == 0 || (tile == tiles_ && strip + 1 == end_strip_)) {
                    ring_.publish();
                }
            }
        }
        admit_successor();
        if (arguments_.lookahead.count > 0) {
            ring_.await_fewer_in_flight(1);
            arguments_.lookahead.fetch_until([&] { return ring_.is_drained(); }, shared_.spare);
        }
        await_copies();
    }

    /// Latency is what counts here, so all that can be is worked out before the wait.
    __device__ void multiply(int warp) {
        const float* addend = kept(prepare_output(first_strip_));
        Place place{kept(first_strip_ + warp / chunks_), kept(warp % chunks_)};
        const ColumnCursor<passes> columns(staged_);
        Staging<Columns>(products_, staged_, first_column_).run(arguments_.prologue, warp, shared_.squares);
#pragma unroll 1
        for (int batch = first_strip_; batch < end_strip_; batch += arguments_.batch_strips) {
            if (batch != first_strip_) {
                addend = prepare_output(batch);
            }
            if (addend != nullptr) { // asked for now, so that it has arrived by the time it is needed
                copy_4_bytes(&shared_.outputs[threadIdx.x].addend, addend);
            }
            synchronise_first_warps<dot_warps>();
            multiply_batch(batch, warp, columns, place);
            finish();
        }
    }

private:
    static constexpr int chunk = chunk_tiles<Family>;
    static constexpr int passes = ceil_div(Columns, pass_columns);

    /// A warp's next chunk.
    struct Place {
        int strip;
        int chunk;
    };

    // The partial sums of a batch: by strip, then by first chunk, by column and by row.
    __device__ int part_floats() const { return staged_.columns * strip_rows; }
    __device__ int parts() const { return min(chunks_, dot_warps); }

    /// Also makes `strip` relative to that matrix.
    __device__ const Matrix& matrix_of(int& strip) const {
        if (products_.gated) {
            const int matrix = strip & 1;
            strip >>= 1;
            return products_.matrices[matrix];
        }
        return locate(products_, strip_rows, strip);
    }

    /// The end of the strips from this one on that are sure to be of its type.
    __device__ int end_of_kind(int strip) const {
        if (products_.of_one_type) {
            return end_strip_;
        }
        int index = strip;
        const Matrix& matrix = matrix_of(index);
        return products_.gated ? strip + 1 : strip - index + ceil_div(matrix.rows, strip_rows);
    }

    __device__ void multiply_batch(int batch, int warp, const ColumnCursor<passes>& columns, Place& place) {
        const int batch_end = min(batch + arguments_.batch_strips, end_strip_);
#pragma unroll 1
        while (place.strip < batch_end) {
            const int end = min(end_of_kind(place.strip), batch_end);
            int index = place.strip;
            const DataType type = products_.of_one_type ? products_.matrices[0].type : matrix_of(index).type;
            with_tile<Family>(type, [&]<class Tile>() {
#pragma unroll 1
                while (place.strip < end) {
                    multiply_strip<Tile>(warp, columns, place,
                                         partials_ +
                                             ((place.strip - batch) * parts() + place.chunk) * part_floats());
                }
            });
        }
        // A warp that has no chunk in the last slot lets go of it all the same.
        if (batch_end == end_strip_ && (place.strip - end_strip_) * chunks_ + place.chunk < warp) {
            ring_.front();
            ring_.pop();
        }
    }

    /// Multiplies this warp's chunks of one strip, and moves on to its next one.
    template <class Tile>
    __device__ void multiply_strip(int warp, const ColumnCursor<passes>& columns, Place& place,
                                   float* partials) {
        const int chunk_bytes = arguments_.ring.slot_bytes / dot_warps;
        TileSums<Tile, passes> sums(columns);
#pragma unroll 1
        do {
            // A strip's chunks in a slot came by one copy, so tiles smaller than the largest lie closer.
            const int before = min(warp, place.chunk);
            const auto* tiles =
                reinterpret_cast<const Tile*>(ring_.front() + (warp - before) * chunk_bytes) + before * chunk;
            const int first = place.chunk * chunk;
            if (first + chunk <= tiles_) {
#pragma unroll
                for (int i = 0; i < chunk; ++i) {
                    sums.add(tiles[i], first + i);
                }
            } else {
#pragma unroll 1
                for (int i = 0; first + i < tiles_; ++i) {
                    sums.add(tiles[i], first + i);
                }
            }
            ring_.pop();
            place.chunk += dot_warps;
        } while (place.chunk < chunks_);
#pragma unroll
        for (int pass = 0; pass < passes; ++pass) {
            const int column = pass * pass_columns + lane_index() % 4;
            if (column < staged_.columns) {
                reinterpret_cast<float2*>(partials)[column * row_pairs + lane_index() / 4] = sums.rows(pass);
            }
        }
#pragma unroll 1
        do {
            place = {place.strip + 1, place.chunk - chunks_};
        } while (place.chunk >= chunks_);
    }

    /// Notes this thread's output, and returns where its addend lies, if it has one.
    __device__ const float* prepare_output(int batch) const {
        const unsigned thread = kept(threadIdx.x); // else all that follows from it holds registers throughout
        BatchOutput& output = shared_.outputs[thread];
        output = {.index = -1};
        // A warp has two strips' rows of one column, which are one group if they are to be quantized.
        const int row_in_strip = thread % strip_rows;
        const int own_column = thread / warp_threads % staged_.columns;
        const int own_unit = thread / warp_threads / staged_.columns * 2 + thread % warp_threads / strip_rows;
        const int own_strip = own_unit * (products_.gated ? 2 : 1);
        const int column = first_column_ + own_column;
        int strip = batch + own_strip;
        if (own_strip >= arguments_.batch_strips || strip >= end_strip_ || column >= products_.columns) {
            return nullptr;
        }
        const Matrix& matrix = matrix_of(strip);
        const int row = strip * strip_rows + row_in_strip;
        if (row >= matrix.rows) {
            return nullptr;
        }
        const int partial = own_strip * parts() * part_floats() + own_column * strip_rows +
                            row_in_strip % row_pairs * 2 + row_in_strip / row_pairs;
        output = {.index = column * matrix.rows + row,
                  .partial = static_cast<std::uint16_t>(partial),
                  .matrix = static_cast<std::uint8_t>(&matrix - products_.matrices),
                  .column = static_cast<std::uint8_t>(own_column)};
        return matrix.addend != nullptr ? matrix.addend + column * matrix.addend_stride + row : nullptr;
    }

    /// Awaits the other warps' partial sums, as late as it can.
    __device__ void finish() const {
        await_copies();
        const BatchOutput output = shared_.outputs[threadIdx.x];
        float* results = products_.matrices[output.matrix].output;
        float scale = 1;
        if (arguments_.prologue == Prologue::normalise) {
            float squares = 0;
            for (const float part : shared_.squares[output.column]) {
                squares += part;
            }
            scale = rsqrtf(squares / static_cast<float>(products_.width) + products_.epsilon);
        }
        synchronise_first_warps<dot_warps>();
        if (output.index < 0) {
            return;
        }
        const auto product = [&](int first) {
            float sum = 0;
#pragma unroll
            for (int part = 0; part < dot_warps; ++part) {
                sum += part < parts() ? partials_[first + part * part_floats()] : 0;
            }
            return sum * scale;
        };
        const float first = product(output.partial);
        const float result = products_.gated ? silu(first) * product(output.partial + parts() * part_floats())
                                             : first + output.addend;
        if (products_.converts) {
            store_quantized(output.index, result);
        } else {
            results[output.index] = result;
        }
    }

    /// Called by a whole warp, for a group.
    __device__ void store_quantized(int index, float value) const {
        const Matrix& matrix = products_.matrices[0];
        const QuantizedRows rows = QuantizedRows::in(reinterpret_cast<std::byte*>(matrix.output),
                                                     std::size_t{1} * products_.columns * matrix.rows);
        const GroupScale group = GroupScale::of<warp_threads>({value});
        reinterpret_cast<std::uint8_t*>(
            rows.halves + index / half_values)[byte_in_half(index % half_values)] = group.code(value);
        if (lane_index() == 0) {
            rows.scales[index / group_values] = group.scale;
        }
    }

    const MatVecArguments& arguments_;
    const Products& products_;
    MatVecShared& shared_;
    Ring ring_;
    int tiles_;  // in a strip
    int chunks_; // likewise
    int first_strip_;
    int end_strip_;
    int first_column_;
    StagedColumns staged_;
    float* partials_;
};

/// With one column, the limit on registers leaves room for attention or a delta-net on the same
/// multiprocessor.
template <int Columns, class Family>
__global__ void __maxnreg__(Columns == 1 ? 96 : 168)
    mul_mat_vec_q(const __grid_constant__ MatVecArguments arguments) {
    __shared__ MatVecShared shared;
    extern __shared__ __align__(128) std::byte mat_vec_memory[];
    if (!arguments.awaits_experts && !arguments.admits_late) {
        admit_successor();
    }
    MatVecBlock<Columns, Family> block(arguments, shared, mat_vec_memory);
    const int warp = warp_index();
    if (warp == dot_warps) {
        block.stream_weights();
    } else {
        block.multiply(warp);
    }
}

} // namespace

Launch quantized_mat_vec(const Site& site, const MatMul& op, const Products& products) {
    const MatVecPlan plan = plan_mat_vec(site, op, products);
    return with_family(products, [&]<class Family>() {
        const int columns = plan.arguments.block_columns;
        const auto kernel = columns == 1              ? mul_mat_vec_q<1, Family>
                            : columns <= pass_columns ? mul_mat_vec_q<pass_columns, Family>
                                                      : mul_mat_vec_q<max_mat_vec_columns, Family>;
        return make_launch(kernel, plan.grid, plan.arguments);
    });
}

} // namespace fuselab::engine::cuda
