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
constexpr int run_tokens = 8;

struct PrepareShared {
    KeyChunk chunk;
    alignas(16) float products[2][chunk_tokens][chunk_tokens + 4]; // Q K' and K K'
};

/// A block takes one chunk of one key head, and of the value heads that share it.
class PrepareBlock {
public:
    __device__ PrepareBlock(const ChunkArguments& arguments, PrepareShared& shared)
        : arguments_(arguments),
          delta_(arguments.delta),
          shared_(shared),
          chunk_(blockIdx.x),
          key_head_(blockIdx.y) {}

    __device__ void run() {
        constexpr int runs = chunk_tokens / run_tokens;
        const int warp = warp_index();
#pragma unroll 1
        for (int task = warp; task < (2 + delta_.group()) * runs; task += prepare_warps) {
            convolve_run(task / runs, task % runs * run_tokens);
        }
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
            solve(delta_.value_head_of(key_head_, member));
        }
    }

private:
    /// Tokens before the first come from the history.
    __device__ Quad input_at(int token, int channel) const {
        if (token >= 0) {
            return token < delta_.tokens ? Quad::load(delta_.input + token * delta_.channels() + channel)
                                         : Quad{};
        }
        const int source = delta_.taps != nullptr ? delta_.slots[0] : -1;
        return source >= 0 ? Quad::load(delta_.remembered(source, past_tokens + token) + channel) : Quad{};
    }

    /// A warp takes eight tokens of one head: the query is part 0, the key part 1, and the values follow.
    __device__ void convolve_run(int part, int first_row) {
        const bool is_value = part >= 2;
        const int head = is_value ? delta_.value_head_of(key_head_, part - 2) : key_head_;
        const int index = 4 * lane_index();
        const int channel = (min(part, 2) * delta_.key_heads + head) * delta_width + index;
        const int first = chunk_ * chunk_tokens + first_row;
        const bool convolves = delta_.taps != nullptr;

        Quad inputs[past_tokens + run_tokens];
#pragma unroll
        for (int i = 0; i < past_tokens + run_tokens; ++i) {
            inputs[i] = input_at(first - past_tokens + i, channel);
        }
        Quad taps[4];
#pragma unroll
        for (int c = 0; c < 4; ++c) {
            taps[c] = convolves ? Quad::load(delta_.taps + fused_taps * (channel + c)) : Quad{};
        }
#pragma unroll
        for (int i = 0; i < run_tokens; ++i) {
            const bool real = first + i < delta_.tokens;
            Quad x = inputs[i + past_tokens];
#pragma unroll
            for (int c = 0; c < 4 && convolves && real; ++c) {
                x.values[c] = convolved(taps[c], inputs[i][c], inputs[i + 1][c], inputs[i + 2][c], x[c]);
            }
            if (!is_value) {
                const float inverse = rsqrtf(warp_sum(dot(x, x)) + delta_.epsilon);
                x = scaled(x, !real ? 0.0F : part == 0 ? inverse * query_scale : inverse);
                auto& matrix = part == 0 ? shared_.chunk.queries : shared_.chunk.keys;
                matrix.store(first_row + i, index, x[0], x[1]);
                matrix.store(first_row + i, index + 2, x[2], x[3]);
            } else if (real) {
                x.store(arguments_.heads + (first + i) * delta_.output.width + head * delta_width + index);
            }
        }
        for (int i = 0; i < past_tokens && convolves && first == 0; ++i) {
            input_at(delta_.tokens - past_tokens + i, channel)
                .store(delta_.remembered(delta_.slots[1], i) + channel);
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
#pragma unroll
            for (int run = 0; run < 2; ++run) {
                multiply_add(sums[run], left, shared_.chunk.keys.right_transposed(first_run + run, step));
            }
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
    __device__ void solve(int head) const {
        const int own = lane_index();
        const DeltaGates gates = HeadGates(delta_, head).of(chunk_ * chunk_tokens + own);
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
            float sum = 0;
#pragma unroll
            for (int i = 0; i < t; ++i) {
                sum = fmaf(shared_.products[1][t][i], column[i], sum);
            }
            const float strength = __shfl_sync(whole_warp, gates.strength, t);
            column[t] = t == own ? 1.0F : -strength * sum;

            const float since = __shfl_sync(whole_warp, log_decay, t) - log_decay;
            const float decay = own <= t ? __expf(since) : 0.0F;
            const float solver = decay * column[t] * gates.strength;
            const float reader = decay * shared_.products[0][t][own];
            // Values are stored in pairs: the solver's by even lanes, the reader's by odd ones.
            const bool even = own % 2 == 0;
            const float other = __shfl_xor_sync(whole_warp, even ? reader : solver, 1);
            (even ? result.solver : result.reader)
                .store(t, own & ~1, even ? solver : other, even ? other : reader);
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
constexpr int scan_threads = scan_warps * warp_threads;

struct ScanStage {
    KeyChunk key;
    HeadChunk head;
};

template <class Chunk>
__device__ void fetch_chunk(Chunk& shared, const Chunk& global) {
    constexpr int pieces = sizeof(Chunk) / sizeof(uint4);
#pragma unroll
    for (int first = 0; first < pieces; first += scan_threads) {
        if (const int i = first + threadIdx.x; first + scan_threads <= pieces || i < pieces) {
            copy_16_bytes(reinterpret_cast<uint4*>(&shared) + i, reinterpret_cast<const uint4*>(&global) + i);
        }
    }
}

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

    __device__ void advance(const ScanStage& stage, int first_token) {
        ByToken values = {};
        for_each_value(first_token, [&](const float& value, int run, int i) { values[run][i] = value; });

        ByToken recalled = {};
        ByToken results = {};
#pragma unroll
        for (int step = 0; step < delta_width / 16; ++step) {
            const SplitA left = SplitA::of(memory_[2 * step], memory_[2 * step + 1]);
#pragma unroll
            for (int run = 0; run < token_runs; ++run) {
                multiply_add(recalled[run], left, stage.key.keys.right_transposed(run, step));
                multiply_add(results[run], left, stage.key.queries.right_transposed(run, step));
            }
        }
        for_each_token(stage.head.decay_from_start, [&](float decay, int run, int i) {
            values[run][i] = fmaf(-decay, recalled[run][i], values[run][i]);
            results[run][i] *= decay;
        });

        ByToken changes = {};
        add_triangular(changes, values, stage.head.solver);
        add_triangular(results, changes, stage.head.reader);
        for_each_value(first_token, [&](float& value, int run, int i) { value = results[run][i]; });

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

    /// Over this lane's places among V and O.
    template <class Action>
    __device__ void for_each_value(int first_token, Action action) const {
#pragma unroll
        for (int i = 0; i < 4 * token_runs; ++i) {
            if (const int token = first_token + column_of(i / 4, i); token < delta_.tokens) {
                action(heads_[token * delta_.output.width + head_ * delta_width + row_ + i / 2 % 2 * 8],
                       i / 4, i % 4);
            }
        }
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
#pragma unroll
        for (int step = 0; step < chunk_tokens / 16; ++step) {
            const SplitA split = SplitA::of(left[2 * step], left[2 * step + 1]);
#pragma unroll
            for (int run = 2 * step; run < token_runs; ++run) {
                multiply_add(sums[run], split, lower.right_transposed(run, step));
            }
        }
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
#pragma unroll
            for (int run = 0; run < delta_width / 8; ++run) {
                multiply_add(memory_[run], left, stage.key.keys.right(run, step));
            }
        }
    }

    const DeltaArguments& delta_;
    float* heads_;
    int head_;
    int row_; // and the one eight below it
    float memory_[delta_width / 8][4] = {};
};

/// A block takes 64 rows of one head's S, and fetches the next chunk while it works on this one.
__global__ void __launch_bounds__(scan_threads)
    delta_net_scan(const __grid_constant__ ChunkArguments arguments) {
    extern __shared__ ScanStage scan_stages[];
    const DeltaArguments& delta = arguments.delta;
    const int head = blockIdx.y;
    const int key_head = delta.key_head_of(head);
    const auto fetch = [&](int chunk) {
        ScanStage& stage = scan_stages[chunk % 2];
        fetch_chunk(stage.key, arguments.key_chunks[chunk * delta.key_heads + key_head]);
        fetch_chunk(stage.head, arguments.head_chunks[chunk * delta.value_heads + head]);
    };
    ScanWarp warp(arguments, head, 16 * (blockIdx.x * scan_warps + warp_index()));
    take_turn();

    const int chunks = ceil_div(delta.tokens, chunk_tokens);
    fetch(0);
#pragma unroll 1
    for (int chunk = 0; chunk < chunks; ++chunk) {
        await_copies();
        __syncthreads();
        if (chunk + 1 < chunks) {
            fetch(chunk + 1);
        }
        warp.advance(scan_stages[chunk % 2], chunk * chunk_tokens);
    }
    warp.store();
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

    const Grid prepare{{chunks, delta.key_heads}, prepare_warps * warp_threads};
    const Grid scan{{delta_width / 16 / scan_warps, delta.value_heads}, scan_threads, 2 * sizeof(ScanStage)};
    const Grid finish{{delta.tokens, ceil_div(delta.value_heads, finish_warps)}, finish_warps * warp_threads};
    Launches launches = {make_launch(delta_net_prepare, prepare, arguments),
                         make_launch(delta_net_scan, scan, arguments)};
    if (delta.gate != nullptr || converts) {
        launches.push_back(make_launch(delta_net_finish, finish, arguments));
    }
    return launches;
}

} // namespace fuselab::engine::cuda
