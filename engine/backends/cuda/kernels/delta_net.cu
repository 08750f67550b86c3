// The gated delta rule token by token, with its convolution, gates and gated norm: one launch for decoding.
//
// A block takes one value head, whose S is in its registers before the kernels ahead have finished. Eight
// lanes share two rows of S. Blocks that share a key head each convolve its query and key for themselves,
// which is safe because the history that they read is not the one that is written.
#include "engine/backends/cuda/kernels/delta_net.cuh"

namespace fuselab::engine::cuda {
namespace {

constexpr int row_lanes = 8;
constexpr int lane_rows = 2;
constexpr int lane_quads = delta_width / 4 / row_lanes;
constexpr int delta_threads = delta_width / lane_rows * row_lanes;
constexpr int head_channels = 3 * delta_width;
constexpr int head_warps_each = delta_width / warp_threads;

struct alignas(16) DeltaToken {
    float channels[head_channels]; // the query, the key and the value
    float result[delta_width];
    float squares[2][head_warps_each]; // of the query and the key, by warp
    float decay;
    float strength;
};

/// One thread's channel of the input, on its way through the convolution.
class InputChannel {
public:
    __device__ InputChannel(const DeltaArguments& arguments, int head) : arguments_(arguments) {
        const int key_head = arguments.key_head_of(head);
        const int part = threadIdx.x / delta_width;
        const bool is_value = part == 2;
        channel_ = (part * arguments.key_heads + (is_value ? head : key_head)) * delta_width +
                   threadIdx.x % delta_width;
        keeps_history_ = is_value || head == arguments.value_head_of(key_head, 0);
        if (arguments.taps == nullptr) {
            return;
        }
        taps_ = Quad::load(arguments.taps + fused_taps * channel_);
        if (const int source = arguments.slots[0]; source >= 0) {
#pragma unroll
            for (int i = 0; i < past_tokens; ++i) {
                past_[i] = arguments.remembered(source, i)[channel_];
            }
        }
    }

    /// Lane s of `slots` has slot s.
    __device__ void stage(DeltaToken* tokens, int slots) {
        float loaded[most_vector_tokens];
#pragma unroll
        for (int t = 0; t < most_vector_tokens; ++t) {
            loaded[t] = t < arguments_.tokens ? arguments_.input[t * arguments_.channels() + channel_] : 0;
        }
#pragma unroll
        for (int t = 0; t < most_vector_tokens; ++t) {
            if (t < arguments_.tokens) {
                tokens[t].channels[threadIdx.x] = loaded[t];
            }
        }
#pragma unroll 1
        for (int t = 0; t < arguments_.tokens; ++t) {
            float& value = tokens[t].channels[threadIdx.x];
            if (arguments_.taps != nullptr) {
                value = convolve(value, t, slots);
            }
            const float squares = warp_sum(value * value);
            if (const int warp = threadIdx.x / warp_threads;
                lane_index() == 0 && warp < 2 * head_warps_each) {
                tokens[t].squares[warp / head_warps_each][warp % head_warps_each] = squares;
            }
        }
    }

private:
    __device__ float convolve(float value, int token, int slots) {
        const float result = convolved(taps_, past_[0], past_[1], past_[2], value);
        past_[0] = past_[1];
        past_[1] = past_[2];
        past_[2] = value;
        if (const int snapshot = token + 1 + arguments_.snapshots - arguments_.tokens;
            snapshot > 0 && keeps_history_) {
            const int row = __shfl_sync(whole_warp, slots, snapshot);
#pragma unroll
            for (int i = 0; i < past_tokens; ++i) {
                arguments_.remembered(row, i)[channel_] = past_[i];
            }
        }
        return result;
    }

    const DeltaArguments& arguments_;
    int channel_;
    bool keeps_history_;
    Quad taps_ = {};
    float past_[past_tokens] = {};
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
            const Quad squares = Quad::load(token.squares[which]);
            return rsqrtf((squares[0] + squares[1]) + (squares[2] + squares[3]) + epsilon);
        };
        const float inverse_key = inverse_length(1);
        float recalled[lane_rows];
        multiply(token.channels + delta_width, recalled);
#pragma unroll
        for (int r = 0; r < lane_rows; ++r) {
            const float value = token.channels[2 * delta_width + row(r)];
            const float change =
                token.strength * (value - token.decay * recalled[r] * inverse_key) * inverse_key;
#pragma unroll
            for (int j = 0; j < lane_quads; ++j) {
                const Quad key = Quad::load(token.channels + delta_width + column(j));
#pragma unroll
                for (int i = 0; i < 4; ++i) {
                    quads_[r][j].values[i] = fmaf(change, key[i], token.decay * quads_[r][j][i]);
                }
            }
        }
        float results[lane_rows];
        multiply(token.channels, results);
        if (const int r = threadIdx.x % row_lanes; r < lane_rows) {
            token.result[row(r)] = (r == 0 ? results[0] : results[1]) * inverse_length(0) * query_scale;
        }
    }

private:
    __device__ static int row(int r) { return threadIdx.x / row_lanes + r * (delta_width / lane_rows); }
    __device__ static int column(int j) { return 4 * (j * row_lanes + threadIdx.x % row_lanes); }

    __device__ void multiply(const float* vector, float (&products)[lane_rows]) const {
#pragma unroll
        for (int r = 0; r < lane_rows; ++r) {
            float sum = 0;
#pragma unroll
            for (int j = 0; j < lane_quads; ++j) {
                sum = dot(quads_[r][j], Quad::load(vector + column(j)), sum);
            }
            products[r] = warp_sum<row_lanes>(sum);
        }
    }

    Quad quads_[lane_rows][lane_quads];
};

/// Half as many warps could start beside the mat-vec before this, but that measured slower.
__global__ void __maxnreg__(80) delta_net_vec(const __grid_constant__ DeltaArguments arguments) {
    extern __shared__ DeltaToken delta_tokens[];
    admit_successor();
    const int head = blockIdx.x;
    const int warp = warp_index();
    const int slots = lane_index() <= arguments.snapshots ? arguments.slots[lane_index()] : 0;
    const int source = __shfl_sync(whole_warp, slots, 0);
    MemoryRows memory(source >= 0 ? arguments.matrix(source, head) : nullptr);

    // The last warps, which have no channel, finish the tokens.
    const int own_token = delta_threads / warp_threads - 1 - warp;
    const int own_index = head * delta_width + 4 * lane_index();
    const bool has_norm = own_token < arguments.tokens && arguments.gate != nullptr;
    const Quad weight = has_norm ? gated_norm_weight(arguments) : Quad{};
    Quad gate = {};
    const auto await_projections = [&] {
        await_predecessors();
        gate =
            has_norm ? Quad::load(arguments.gate + own_token * arguments.output.width + own_index) : Quad{};
    };
    if (warp < head_channels / warp_threads) {
        InputChannel channel(arguments, head);
        await_projections();
        channel.stage(delta_tokens, slots);
    } else {
        const HeadGates head_gates(arguments, head);
        await_projections();
        if (const int token = threadIdx.x - head_channels; token < arguments.tokens) {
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
    __syncthreads();

    if (own_token < arguments.tokens) {
        const Quad result = Quad::load(delta_tokens[own_token].result + 4 * lane_index());
        arguments.output.store(arguments.first_row + own_token, own_index,
                               has_norm ? gated_norm(result, weight, gate, arguments.norm_epsilon) : result);
    }
}

Launch recurrent_delta_net(const DeltaArguments& arguments) {
    const Grid grid{{arguments.value_heads}, delta_threads, arguments.tokens * sizeof(DeltaToken)};
    Launch launch = make_launch(delta_net_vec, grid, arguments);
    launch.leaves_no_room = true;
    return launch;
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
