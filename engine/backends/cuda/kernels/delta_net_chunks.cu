// The gated delta rule for a prompt, 32 tokens at a time on the tensor cores. With a chunk's queries, keys
// and values as the rows of Q, K and V, g the decay from the chunk's start to each token, M[t][j] that from
// token j to token t (0 where j > t), and b the strengths:
//
//     U = solver (V - g K S')        solver = (I + strictly_lower(b M * K K'))^-1 b
//     O = g Q S' + reader U          reader = M * Q K'
//     S = g[last] S + U' M[last] K
//
// The solver and the reader do not involve S, so `delta_net_prepare` makes them for all chunks at once. Then
// `delta_net_scan` goes through the chunks in order, putting O in the place of V, and
// `delta_net_finish` applies the gated norm and the conversion, if there is either.
#include "engine/backends/cuda/kernels/delta_net.cuh"
#include "engine/backends/cuda/kernels/ring.cuh"
#include "engine/backends/cuda/kernels/split_floats.cuh"

namespace fuselab::engine::cuda {
namespace {

constexpr int chunk_tokens = warp_threads;

/// Of one key head. Past the last token its rows are zero.
struct KeyChunk {
    SplitMatrix<chunk_tokens, delta_width> queries;
    SplitMatrix<chunk_tokens, delta_width> keys;
};

/// Of one value head.
struct HeadChunk {
    SplitMatrix<chunk_tokens, chunk_tokens> solver;
    SplitMatrix<chunk_tokens, chunk_tokens> reader;
    float decay_from_start[chunk_tokens];
    float decay_to_end[chunk_tokens];
};

struct ChunkArguments {
    DeltaArguments delta;
    KeyChunk* key_chunks; // by chunk, then by head
    HeadChunk* head_chunks;
    float* heads; // V, then O: in the output if that is f32
};

constexpr int prepare_warps = 8;
constexpr int run_tokens = 8; // of one head, that a warp convolves
constexpr int head_runs = chunk_tokens / run_tokens;
static_assert(prepare_warps == 2 * head_runs);

struct PrepareShared {
    KeyChunk chunk;
    alignas(16) float products[2][chunk_tokens][chunk_tokens + 4]; // Q K' and K K'
};

/// A block takes one chunk. The first blocks each have a key head, with the solvers of the value heads that
/// share it, and the others convolve two heads of values.
class PrepareBlock {
public:
    __device__ PrepareBlock(const ChunkArguments& arguments, PrepareShared& shared)
        : arguments_(arguments),
          delta_(arguments.delta),
          shared_(shared),
          chunk_(blockIdx.x),
          key_head_(blockIdx.y) {}

    __device__ void run() {
        const int warp = warp_index();
        const bool has_keys = key_head_ < delta_.key_heads;
        // Heads are numbered as in the input: queries, keys, values.
        const int head =
            has_keys ? warp / head_runs * delta_.key_heads + key_head_ : 2 * key_head_ + warp / head_runs;
        const int first_row = warp % head_runs * run_tokens;
        const auto gates_of = [&](int member) {
            return HeadGates(delta_, delta_.value_head_of(key_head_, member))
                .of(chunk_ * chunk_tokens + lane_index());
        };
        DeltaGates gates = has_keys && warp < delta_.group() ? gates_of(warp) : DeltaGates{};
        if (head * delta_width >= delta_.channels()) {
            return;
        }
        Quad run[run_tokens];
        convolve(head * delta_width + 4 * lane_index(), chunk_ * chunk_tokens + first_row, run);
        if (!has_keys) {
            store_values(head - 2 * delta_.key_heads, chunk_ * chunk_tokens + first_row, run);
            return;
        }
        store_normalised(warp < head_runs, first_row, run);
        __syncthreads();
        multiply_by_keys(warp);
        auto* copy = reinterpret_cast<uint4*>(&arguments_.key_chunks[chunk_ * delta_.key_heads + key_head_]);
#pragma unroll
        for (int i = 0; i < static_cast<int>(sizeof(KeyChunk) / sizeof(uint4));
             i += prepare_warps * warp_threads) {
            copy[i + threadIdx.x] = reinterpret_cast<const uint4*>(&shared_.chunk)[i + threadIdx.x];
        }
        __syncthreads();
#pragma unroll 1
        for (int member = warp; member < delta_.group(); member += prepare_warps) {
            gates = member == warp ? gates : gates_of(member);
            solve(delta_.value_head_of(key_head_, member), gates);
        }
    }

private:
    /// Four channels of the tokens from `first`. Past the last token they mean nothing, but are finite.
    __device__ void convolve(int channel, int first, Quad (&run)[run_tokens]) const {
        const auto input_at = [&](int token) {
            return Quad::load(delta_.input + min(token, delta_.tokens - 1) * delta_.channels() + channel);
        };
#pragma unroll
        for (int i = 0; i < run_tokens; ++i) {
            run[i] = input_at(first + i);
        }
        if (delta_.taps == nullptr) {
            return;
        }
        Quad taps[4];
#pragma unroll
        for (int c = 0; c < 4; ++c) {
            taps[c] = Quad::load(delta_.taps + fused_taps * (channel + c));
        }
        const int source = first == 0 ? delta_.slots[0] : -1;
        const auto earlier = [&](int token) {
            if (token >= 0) {
                return input_at(token);
            }
            return source >= 0 ? Quad::load(delta_.remembered(source, past_tokens + token) + channel)
                               : Quad{};
        };
        Quad past[past_tokens];
#pragma unroll
        for (int i = 0; i < past_tokens; ++i) {
            past[i] = earlier(first - past_tokens + i);
        }
        if (first == 0) {
            Quad last[past_tokens];
#pragma unroll
            for (int i = 0; i < past_tokens; ++i) {
                last[i] = earlier(delta_.tokens - past_tokens + i);
            }
#pragma unroll
            for (int i = 0; i < past_tokens; ++i) {
                last[i].store(delta_.remembered(delta_.slots[1], i) + channel);
            }
        }
#pragma unroll
        for (Quad& x : run) {
            const Quad newest = x;
#pragma unroll
            for (int c = 0; c < 4; ++c) {
                x.values[c] = convolved(taps[c], past[0][c], past[1][c], past[2][c], newest[c]);
            }
            past[0] = past[1];
            past[1] = past[2];
            past[2] = newest;
        }
    }

    __device__ void store_values(int head, int first, const Quad (&run)[run_tokens]) const {
#pragma unroll
        for (int i = 0; i < run_tokens; ++i) {
            if (first + i < delta_.tokens) {
                run[i].store(arguments_.heads + (first + i) * delta_.output.width + head * delta_width +
                             4 * lane_index());
            }
        }
    }

    __device__ void store_normalised(bool is_query, int first_row, const Quad (&run)[run_tokens]) {
        float squares[run_tokens];
#pragma unroll
        for (int i = 0; i < run_tokens; ++i) {
            squares[i] = warp_sum(dot(run[i], run[i]));
        }
        auto& matrix = is_query ? shared_.chunk.queries : shared_.chunk.keys;
#pragma unroll
        for (int i = 0; i < run_tokens; ++i) {
            const bool real = chunk_ * chunk_tokens + first_row + i < delta_.tokens;
            const float factor = rsqrtf(squares[i] + delta_.epsilon) * (is_query ? query_scale : 1.0F);
            const Quad x = scaled(run[i], real ? factor : 0.0F);
            matrix.store(first_row + i, 4 * lane_index(), x[0], x[1]);
            matrix.store(first_row + i, 4 * lane_index() + 2, x[2], x[3]);
        }
    }

    /// A warp for each 16 x 16 quarter of either product.
    __device__ void multiply_by_keys(int warp) {
        const int which = warp / 4;
        const int tile = warp / 2 % 2;
        const int first_run = warp % 2 * 2;
        float sums[2][4] = {};
#pragma unroll
        for (int step = 0; step < delta_width / 16; ++step) {
            const SplitA left = (which == 0 ? shared_.chunk.queries : shared_.chunk.keys).left(tile, step);
            multiply_runs<0, 2>(sums, left, [&](int run) {
                return shared_.chunk.keys.right_transposed(first_run + run, step);
            });
        }
#pragma unroll
        for (int i = 0; i < 8; ++i) {
            const int row = 16 * tile + lane_index() / 4 + i / 2 % 2 * 8;
            const int column = 8 * (first_run + i / 4) + 2 * (lane_index() % 4) + i % 2;
            shared_.products[which][row][column] = sums[i / 4][i % 4];
        }
    }

    /// Lane j finds column j of the inverse by substitution. The decays are left out of that and multiplied
    /// in afterwards, which comes to the same since M[t][i] M[i][j] = M[t][j].
    __device__ void solve(int head, DeltaGates gates) const {
        const int own = lane_index();
        float log_decay = gates.log_decay; // from the start
#pragma unroll
        for (int distance = 1; distance < warp_threads; distance *= 2) {
            const float earlier = __shfl_up_sync(whole_warp, log_decay, distance);
            log_decay += own >= distance ? earlier : 0.0F;
        }
        HeadChunk& result = arguments_.head_chunks[chunk_ * delta_.value_heads + head];
        result.decay_from_start[own] = expf(log_decay);
        result.decay_to_end[own] = expf(__shfl_sync(whole_warp, log_decay, chunk_tokens - 1) - log_decay);

        float column[chunk_tokens];
#pragma unroll
        for (int t = 0; t < chunk_tokens; ++t) {
            column[t] = __shfl_sync(whole_warp, -gates.strength, t);
        }
#pragma unroll
        for (int t = 0; t < chunk_tokens; ++t) {
            float sums[2] = {};
#pragma unroll
            for (int i = 0; i < t; ++i) {
                sums[i % 2] = fmaf(shared_.products[1][t][i], column[i], sums[i % 2]);
            }
            column[t] = t == own ? 1.0F : column[t] * (sums[0] + sums[1]);
        }

        // Values are stored in pairs: the solver's by even lanes, the reader's by odd ones.
        const bool even = own % 2 == 0;
        auto& matrix = even ? result.solver : result.reader;
#pragma unroll
        for (int t = 0; t < chunk_tokens; ++t) {
            const float since = __shfl_sync(whole_warp, log_decay, t) - log_decay;
            const float decay = __expf(own <= t ? since : -INFINITY);
            const float solver = decay * column[t] * gates.strength;
            const float reader = decay * shared_.products[0][t][own];
            const float other = __shfl_xor_sync(whole_warp, even ? reader : solver, 1);
            matrix.store(t, own & ~1, even ? solver : other, even ? other : reader);
        }
    }

    const ChunkArguments& arguments_;
    const DeltaArguments& delta_;
    PrepareShared& shared_;
    int chunk_;
    int key_head_;
};

__global__ void __launch_bounds__(prepare_warps* warp_threads, 2)
    delta_net_prepare(const __grid_constant__ ChunkArguments arguments) {
    __shared__ PrepareShared shared;
    take_turn();
    PrepareBlock(arguments, shared).run();
}

constexpr int scan_warps = 4;
constexpr int scan_threads = (scan_warps + 1) * warp_threads;
constexpr int scan_stages = 2;

struct ScanStage {
    KeyChunk key;
    HeadChunk head;
};

/// Rows of S are independent, so a warp keeps 16 of them in its registers from the first chunk to the last.
/// It works on transposes, in which the sums of each product are laid out as the next one's left operand.
class ScanWarp {
public:
    __device__ ScanWarp(const ChunkArguments& arguments, int head, int first_row)
        : delta_(arguments.delta), heads_(arguments.heads), head_(head), row_(first_row + lane_index() / 4) {
        if (const int source = delta_.slots[0]; source >= 0) {
            for_each_pair(source, [](const float2& stored, float& even, float& odd) {
                even = stored.x;
                odd = stored.y;
            });
        }
    }

    __device__ void store() {
        for_each_pair(delta_.slots[1], [](float2& stored, float even, float odd) { stored = {even, odd}; });
    }

    __device__ void advance(const Ring& ring, int first_token) {
        // A token past the last takes the last one's values, for which its strength of 0 has no use.
        ByToken values;
#pragma unroll
        for (int i = 0; i < 4 * token_runs; ++i) {
            values[i / 4][i % 4] = *place_of(min(first_token + column_of(i / 4, i), delta_.tokens - 1), i);
        }
        const auto& stage = *reinterpret_cast<const ScanStage*>(ring.front());

        ByToken recalled = {};
        ByToken results = {};
#pragma unroll
        for (int step = 0; step < delta_width / 16; ++step) {
            const SplitA left = SplitA::of(memory_[2 * step], memory_[2 * step + 1]);
            multiply_runs<0, token_runs>(recalled, left,
                                         [&](int run) { return stage.key.keys.right_transposed(run, step); });
            multiply_runs<0, token_runs>(
                results, left, [&](int run) { return stage.key.queries.right_transposed(run, step); });
        }
        for_each_token(stage.head.decay_from_start, [&](float decay, int run, int i) {
            values[run][i] = fmaf(-decay, recalled[run][i], values[run][i]);
            results[run][i] *= decay;
        });

        ByToken changes = {};
        add_triangular(changes, values, stage.head.solver);
        add_triangular(results, changes, stage.head.reader);
#pragma unroll
        for (int i = 0; i < 4 * token_runs; ++i) {
            if (const int token = first_token + column_of(i / 4, i); token < delta_.tokens) {
                *place_of(token, i) = results[i / 4][i % 4];
            }
        }

        for_each_token(stage.head.decay_to_end,
                       [&](float decay, int run, int i) { changes[run][i] *= decay; });
        remember(changes, stage);
    }

private:
    static constexpr int token_runs = chunk_tokens / 8;
    using ByToken = float[token_runs][4];

    __device__ static int column_of(int run, int i) { return 8 * run + 2 * (lane_index() % 4) + i % 2; }

    template <class Action>
    __device__ void for_each_pair(int state_row, Action action) {
        float* matrix = delta_.matrix(state_row, head_);
#pragma unroll
        for (int run = 0; run < delta_width / 8; ++run) {
#pragma unroll
            for (int side = 0; side < 2; ++side) {
                action(
                    *reinterpret_cast<float2*>(matrix + (row_ + 8 * side) * delta_width + column_of(run, 0)),
                    memory_[run][2 * side], memory_[run][2 * side + 1]);
            }
        }
    }

    /// Of element `i` of a run, among V and O.
    __device__ float* place_of(int token, int i) const {
        return heads_ + (token * delta_.output.width + head_ * delta_width + row_) + i / 2 % 2 * 8;
    }

    template <class Action>
    __device__ static void for_each_token(const float (&factors)[chunk_tokens], Action action) {
#pragma unroll
        for (int i = 0; i < 4 * token_runs; ++i) {
            action(factors[column_of(i / 4, i)], i / 4, i % 4);
        }
    }

    /// sums += left x lower', leaving out the blocks that are zero.
    __device__ static void add_triangular(ByToken& sums, const ByToken& left,
                                          const SplitMatrix<chunk_tokens, chunk_tokens>& lower) {
        static_assert(token_runs == 4);
        multiply_runs<0, 4>(sums, SplitA::of(left[0], left[1]),
                            [&](int run) { return lower.right_transposed(run, 0); });
        multiply_runs<2, 2>(sums, SplitA::of(left[2], left[3]),
                            [&](int run) { return lower.right_transposed(run, 1); });
    }

    __device__ void remember(const ByToken& changes, const ScanStage& stage) {
        const float decay = stage.head.decay_from_start[chunk_tokens - 1];
#pragma unroll
        for (int i = 0; i < delta_width / 2; ++i) {
            memory_[i / 4][i % 4] *= decay;
        }
#pragma unroll
        for (int step = 0; step < chunk_tokens / 16; ++step) {
            const SplitA left = SplitA::of(changes[2 * step], changes[2 * step + 1]);
            const auto keys = [&](int run) { return stage.key.keys.right(run, step); };
            multiply_runs<0, 8>(memory_, left, keys);
            multiply_runs<8, 8>(memory_, left, keys);
        }
    }

    const DeltaArguments& delta_;
    float* heads_;
    int head_;
    int row_; // and the one eight below it
    float memory_[delta_width / 8][4] = {};
};

/// A block takes 64 rows of one head's S, and has one more warp that fetches the chunks.
__global__ void __launch_bounds__(scan_threads, 1)
    delta_net_scan(const __grid_constant__ ChunkArguments arguments) {
    __shared__ RingBarriers barriers;
    extern __shared__ __align__(128) std::byte scan_memory[];
    admit_successor();
    const DeltaArguments& delta = arguments.delta;
    const int head = blockIdx.y;
    const int chunks = ceil_div(delta.tokens, chunk_tokens);
    Ring ring(barriers, scan_memory, {scan_stages, sizeof(ScanStage)}, scan_warps);
    const int warp = warp_index();
    if (warp == scan_warps) {
        const int key_head = delta.key_head_of(head);
        await_predecessors();
        const auto fetch = [&]<class Chunk>(Chunk& shared, const Chunk& global) {
            ring.copy<Reuse::likely>(reinterpret_cast<std::byte*>(&shared),
                                     reinterpret_cast<const std::byte*>(&global), sizeof(Chunk));
        };
        for (int chunk = 0; chunk < chunks; ++chunk) {
            auto& stage = *reinterpret_cast<ScanStage*>(ring.acquire());
            fetch(stage.key, arguments.key_chunks[chunk * delta.key_heads + key_head]);
            fetch(stage.head, arguments.head_chunks[chunk * delta.value_heads + head]);
            ring.publish();
        }
        await_copies();
        return;
    }
    ScanWarp rows(arguments, head, 16 * (blockIdx.x * scan_warps + warp));
    await_predecessors();
#pragma unroll 1
    for (int chunk = 0; chunk < chunks; ++chunk) {
        rows.advance(ring, chunk * chunk_tokens);
        ring.pop();
    }
    rows.store();
}

constexpr int finish_warps = 8;

/// A warp for each head of each token.
__global__ void delta_net_finish(const __grid_constant__ ChunkArguments arguments) {
    const DeltaArguments& delta = arguments.delta;
    const Quad weight = gated_norm_weight(delta);
    take_turn();
    const int token = blockIdx.x;
    const int index = 4 * (blockIdx.y * blockDim.x + threadIdx.x);
    if (index < delta.output.width) {
        const int place = token * delta.output.width + index;
        const Quad head = Quad::load(arguments.heads + place);
        delta.output.store(token, index,
                           delta.gate != nullptr
                               ? gated_norm(head, weight, Quad::load(delta.gate + place), delta.norm_epsilon)
                               : head);
    }
}

} // namespace

std::size_t chunked_workspace_bytes(const Tensor& output, int key_heads) {
    const std::size_t chunk_bytes =
        key_heads * sizeof(KeyChunk) + output.width / delta_width * sizeof(HeadChunk);
    return ceil_div(output.rows, chunk_tokens) * chunk_bytes +
           (output.type == DataType::f32 ? 0 : output.values() * sizeof(float));
}

Launches chunked_delta_net(const DeltaArguments& delta, std::byte* workspace) {
    const int chunks = ceil_div(delta.tokens, chunk_tokens);
    const bool converts = delta.output.type != DataType::f32;
    ChunkArguments arguments{.delta = delta, .key_chunks = reinterpret_cast<KeyChunk*>(workspace)};
    arguments.head_chunks = reinterpret_cast<HeadChunk*>(arguments.key_chunks + chunks * delta.key_heads);
    arguments.heads = converts ? reinterpret_cast<float*>(arguments.head_chunks + chunks * delta.value_heads)
                               : delta.output.floats();

    const Grid prepare{{chunks, delta.key_heads + ceil_div(delta.value_heads, 2)},
                       prepare_warps * warp_threads};
    const Grid scan{
        {delta_width / 16 / scan_warps, delta.value_heads}, scan_threads, scan_stages * sizeof(ScanStage)};
    const Grid finish{{delta.tokens, ceil_div(delta.value_heads, finish_warps)}, finish_warps * warp_threads};
    Launches launches = {make_launch(delta_net_prepare, prepare, arguments),
                         make_launch(delta_net_scan, scan, arguments)};
    if (delta.gate != nullptr || converts) {
        launches.push_back(make_launch(delta_net_finish, finish, arguments));
    }
    return launches;
}

} // namespace fuselab::engine::cuda
