// The gated delta rule token by token, with its convolution, gates and gated norm: one launch for decoding.
//
// A block takes one value head, whose S is in its registers before the kernels ahead have finished. Eight
// lanes share four rows of S. Blocks that share a key head each convolve its query and key for themselves,
// which is safe because the history that they read is not the one that is written.
#include "engine/backends/cuda/kernels/delta_net.cuh"

namespace fuselab::engine::cuda {
namespace {

constexpr int row_lanes = 8;
constexpr int lane_rows = 4;
constexpr int lane_quads = delta_width / 4 / row_lanes;
constexpr int delta_threads = delta_width / lane_rows * row_lanes;
constexpr int delta_warps = delta_threads / warp_threads;
static_assert(delta_warps >= most_vector_tokens, "a warp finishes each token");

using Pair = Packet<float, 2>;

constexpr int head_channels = 3 * delta_width;
constexpr int channel_warps = head_channels / 2 / warp_threads;

struct alignas(16) DeltaToken {
    float channels[head_channels]; // the query, the key and the value
    float result[delta_width];
    float gate[delta_width];
    float squares[channel_warps]; // of each half of those three
    float decay;
    float strength;
};

/// One thread's two channels of the input, on their way through the convolution.
class InputChannels {
public:
    __device__ InputChannels(const DeltaArguments& arguments, int head) : arguments_(arguments) {
        const int key_head = arguments.key_head_of(head);
        const int part = 2 * threadIdx.x / delta_width;
        const bool is_value = part == 2;
        channel_ = (part * arguments.key_heads + (is_value ? head : key_head)) * delta_width +
                   2 * threadIdx.x % delta_width;
        keeps_history_ = is_value || head == arguments.value_head_of(key_head, 0);
        if (arguments.taps == nullptr) {
            return;
        }
        taps_[0] = Quad::load(arguments.taps + fused_taps * channel_);
        taps_[1] = Quad::load(arguments.taps + fused_taps * (channel_ + 1));
        if (const int source = arguments.slots[0]; source >= 0) {
#pragma unroll
            for (int i = 0; i < past_tokens; ++i) {
                past_[i] = Pair::load(arguments.remembered(source, i) + channel_);
            }
        }
    }

    /// Lane s of `slots` has slot s.
    __device__ void stage(DeltaToken* tokens, int slots) {
        const float* input = arguments_.input + channel_;
        if (threadIdx.x % 2 == 0) {
#pragma unroll 1
            for (int t = 0; t < arguments_.tokens; ++t, input += arguments_.channels()) {
                copy_16_bytes(&tokens[t].channels[2 * threadIdx.x], input);
            }
        }
        await_copies();
        __syncwarp();
#pragma unroll 1
        for (int t = 0; t < arguments_.tokens; ++t) {
            float* own = &tokens[t].channels[2 * threadIdx.x];
            Pair pair = Pair::load(own);
            if (arguments_.taps != nullptr) {
                pair = convolve(pair, t, slots);
                pair.store(own);
            }
            const float squares = warp_sum(fmaf(pair[0], pair[0], pair[1] * pair[1]));
            if (lane_index() == 0) {
                tokens[t].squares[threadIdx.x / warp_threads] = squares;
            }
        }
    }

private:
    __device__ Pair convolve(Pair newest, int token, int slots) {
        const auto channel = [&](int c) {
            return convolved(taps_[c], past_[0][c], past_[1][c], past_[2][c], newest[c]);
        };
        const Pair result{{channel(0), channel(1)}};
        past_[0] = past_[1];
        past_[1] = past_[2];
        past_[2] = newest;
        if (const int snapshot = token + 1 + arguments_.snapshots - arguments_.tokens;
            snapshot > 0 && keeps_history_) {
            const int row = __shfl_sync(whole_warp, slots, snapshot);
#pragma unroll
            for (int i = 0; i < past_tokens; ++i) {
                past_[i].store(arguments_.remembered(row, i) + channel_);
            }
        }
        return result;
    }

    const DeltaArguments& arguments_;
    int channel_;
    bool keeps_history_;
    Quad taps_[2] = {};
    Pair past_[past_tokens] = {};
};

/// One thread's share of S.
class MemoryRows {
public:
    /// From zeros if there is no matrix.
    __device__ explicit MemoryRows(const float* matrix) {
#pragma unroll
        for (int r = 0; r < lane_rows; ++r) {
#pragma unroll
            for (int j = 0; j < lane_quads; ++j) {
                quads_[r][j] =
                    matrix != nullptr ? Quad::load(matrix + row(r) * delta_width + column(j)) : Quad{};
            }
        }
    }

    __device__ void store(float* matrix) const {
#pragma unroll
        for (int r = 0; r < lane_rows; ++r) {
#pragma unroll
            for (int j = 0; j < lane_quads; ++j) {
                quads_[r][j].store(matrix + row(r) * delta_width + column(j));
            }
        }
    }

    /// The query and the key stay as they are, and their lengths divide the scalars instead.
    __device__ void advance(DeltaToken& token, float epsilon) {
        const auto inverse_length = [&](int which) {
            return rsqrtf(token.squares[2 * which] + token.squares[2 * which + 1] + epsilon);
        };
        const float inverse_key = inverse_length(1);
        const float decay = token.decay;
        float changes[lane_rows];
        multiply(token.channels + delta_width, changes);
#pragma unroll
        for (int r = 0; r < lane_rows; ++r) {
            const float value = token.channels[2 * delta_width + row(r)];
            changes[r] = token.strength * (value - decay * changes[r] * inverse_key) * inverse_key;
        }
#pragma unroll
        for (int j = 0; j < lane_quads; ++j) {
            const Quad key = Quad::load(token.channels + delta_width + column(j));
#pragma unroll
            for (int i = 0; i < 4 * lane_rows; ++i) {
                float& value = quads_[i / 4][j].values[i % 4];
                value = fmaf(changes[i / 4], key[i % 4], decay * value);
            }
        }
        float results[lane_rows];
        multiply(token.channels, results);
        if (threadIdx.x % row_lanes == 0) {
            scaled({{results[0], results[1], results[2], results[3]}}, inverse_length(0) * query_scale)
                .store(token.result + row(0));
        }
    }

private:
    __device__ static int row(int r) { return threadIdx.x / row_lanes * lane_rows + r; }
    __device__ static int column(int j) { return 4 * (j * row_lanes + threadIdx.x % row_lanes); }

    __device__ void multiply(const float* vector, float (&products)[lane_rows]) const {
#pragma unroll
        for (int j = 0; j < lane_quads; ++j) {
            const Quad quad = Quad::load(vector + column(j));
#pragma unroll
            for (int r = 0; r < lane_rows; ++r) {
                products[r] = dot(quads_[r][j], quad, j == 0 ? 0 : products[r]);
            }
        }
#pragma unroll
        for (float& product : products) {
            product = warp_sum<row_lanes>(product);
        }
    }

    Quad quads_[lane_rows][lane_quads];
};

/// Each quarter of a multiprocessor has its own registers, and a mat-vec leaves 7,168 of one quarter's.
/// Within those this kernel can start beside the mat-vec before it, and the one after it beside this.
__global__ void __maxnreg__(112) delta_net_vec(const __grid_constant__ DeltaArguments arguments) {
    extern __shared__ DeltaToken delta_tokens[];
    admit_successor();
    const int head = blockIdx.x;
    const int warp = warp_index();
    const int slots = lane_index() <= arguments.snapshots ? arguments.slots[lane_index()] : 0;
    const int source = __shfl_sync(whole_warp, slots, 0);
    MemoryRows memory(source >= 0 ? arguments.matrix(source, head) : nullptr);

    // The last warps, which have no channels, are the first to be given a token to finish.
    const int own_token = delta_warps - 1 - warp;
    const int own_index = head * delta_width + 4 * lane_index();
    const bool has_norm = own_token < arguments.tokens && arguments.gate != nullptr;
    const Quad weight = has_norm ? gated_norm_weight(arguments) : Quad{};
    const auto await_projections = [&] {
        await_predecessors();
        if (has_norm) {
            copy_16_bytes(delta_tokens[own_token].gate + 4 * lane_index(),
                          arguments.gate + own_token * arguments.output.width + own_index);
        }
    };
    if (warp < channel_warps) {
        InputChannels channels(arguments, head);
        await_projections();
        channels.stage(delta_tokens, slots);
    } else {
        const HeadGates head_gates(arguments, head);
        await_projections();
        if (const int token = threadIdx.x - channel_warps * warp_threads; token < arguments.tokens) {
            const DeltaGates gates = head_gates.of(token);
            delta_tokens[token].decay = expf(gates.log_decay);
            delta_tokens[token].strength = gates.strength;
        }
    }
    __syncthreads();

#pragma unroll 1
    for (int token = 0; token < arguments.tokens; ++token) {
        memory.advance(delta_tokens[token], arguments.epsilon);
        if (const int snapshot = token + 1 + arguments.snapshots - arguments.tokens; snapshot > 0) {
            memory.store(arguments.matrix(__shfl_sync(whole_warp, slots, snapshot), head));
        }
    }
    await_copies();
    __syncthreads();

    if (own_token < arguments.tokens) {
        const DeltaToken& token = delta_tokens[own_token];
        Quad result = Quad::load(token.result + 4 * lane_index());
        if (has_norm) {
            result =
                gated_norm(result, weight, Quad::load(token.gate + 4 * lane_index()), arguments.norm_epsilon);
        }
        arguments.output.store(arguments.first_row + own_token, own_index, result);
    }
}

Launch recurrent_delta_net(const DeltaArguments& arguments) {
    const Grid grid{{arguments.value_heads}, delta_threads, arguments.tokens * sizeof(DeltaToken)};
    return make_launch(delta_net_vec, grid, arguments);
}

DeltaArguments arguments_of(const Site& site, const DeltaNet& op) {
    DeltaArguments arguments{.input = site.at(op.input),
                             .decay = site.at(op.decay),
                             .strength = site.at(op.strength),
                             .output = OutputRows::of(site, op.output),
                             .state = site.at(op.memory.state),
                             .slots = site.at<int>(op.memory.slots),
                             .snapshots = site.width(op.memory.slots) - 1,
                             .tokens = site.rows(op.input),
                             .key_heads = static_cast<int>(op.key_heads),
                             .value_heads = site.width(op.decay),
                             .sharing = op.sharing,
                             .epsilon = op.epsilon};
    if (op.convolution) {
        arguments.taps = site.at(op.convolution->taps);
        arguments.history = site.at(op.convolution->history.state);
    }
    if (op.gates) {
        arguments.bias = site.at(op.gates->bias);
        arguments.rate = site.at(op.gates->rate);
    }
    if (op.gated_norm) {
        arguments.gate = site.at(op.gated_norm->gate);
        arguments.norm_weight = site.at(op.gated_norm->norm.weight);
        arguments.norm_epsilon = op.gated_norm->norm.epsilon;
    }
    return arguments;
}

/// The tokens that follow the first snapshot, starting from it.
DeltaArguments after_first_snapshot(DeltaArguments arguments) {
    const int done = arguments.tokens - (arguments.snapshots - 1);
    arguments.input += done * arguments.channels();
    arguments.decay += done * arguments.value_heads;
    arguments.strength += done * arguments.value_heads;
    arguments.first_row = done;
    if (arguments.gate != nullptr) {
        arguments.gate += done * arguments.output.width;
    }
    arguments.tokens -= done;
    ++arguments.slots;
    --arguments.snapshots;
    return arguments;
}

} // namespace

std::size_t workspace_bytes(const Graph& graph, const DeltaNet& op) {
    const Tensor& output = graph[op.output];
    return output.rows <= most_vector_tokens
               ? 0
               : chunked_workspace_bytes(output, static_cast<int>(op.key_heads));
}

Launches lower(const Site& site, const DeltaNet& op) {
    const DeltaArguments whole = arguments_of(site, op);
    if (whole.tokens <= most_vector_tokens) {
        return {recurrent_delta_net(whole)};
    }
    const DeltaArguments tail = after_first_snapshot(whole);
    DeltaArguments lead = whole;
    lead.tokens -= tail.tokens;
    Launches launches = chunked_delta_net(lead, site.workspace);
    if (tail.tokens > 0) {
        launches.push_back(recurrent_delta_net(tail));
        launches.back().starts_late = true;
    }
    return launches;
}

} // namespace fuselab::engine::cuda
