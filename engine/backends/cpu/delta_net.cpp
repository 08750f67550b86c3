// The recurrent operations. A delta-net runs in up to three phases: heads are convolved and normalised into
// the workspace, the rule runs on each strip of each head, and the results are normalised and gated.
#include "engine/backends/cpu/norm.hpp"
#include "engine/graph/functions.hpp"

#include <cmath>

namespace fuselab::engine::cpu {
namespace {

/// The rows of a state that this run reads and writes.
class Snapshots {
public:
    Snapshots(const Site& site, const Recurrence& recurrence)
        : state_(site.rows(recurrence.state)),
          slots_(site.address<std::int32_t>(recurrence.slots)),
          count_(site.graph[recurrence.slots].width - 1) {}

    /// Null for zeros.
    [[nodiscard]] const float* start() const { return slots_[0] < 0 ? nullptr : state_[slots_[0]]; }
    [[nodiscard]] std::int64_t count() const { return count_; }
    [[nodiscard]] float* operator[](std::int64_t i) const { return state_[slots_[1 + i]]; }

private:
    Rows state_;
    const std::int32_t* slots_;
    std::int64_t count_;
};

/// Some channels of some tokens.
struct Patch {
    std::int64_t channel;
    std::int64_t channels;
    std::int64_t token;
    std::int64_t end_token;
};

/// Calls `work(patch, scratch)` for each run of `channels` in each block of tokens.
template <class Work>
Phase each_patch(const Rows& rows, std::int64_t channels, const Work& work, std::size_t scratch_bytes) {
    constexpr std::int64_t block_tokens = 64;
    const std::int64_t across = divide_up(rows.width, channels);
    const auto run_item = [=](std::int64_t item, std::byte* scratch) {
        const std::int64_t channel = item % across * channels;
        const std::int64_t token = item / across * block_tokens;
        work(Patch{channel, std::min(channels, rows.width - channel), token,
                   std::min(rows.count, token + block_tokens)},
             scratch);
    };
    return {across * divide_up(rows.count, block_tokens), run_item, scratch_bytes};
}

/// A history is the last rows of the input, the oldest first.
class Convolver {
public:
    Convolver(const Site& site, const Convolution& convolution, TensorId input)
        : taps_(site.rows(convolution.taps)), input_(site.rows(input)), history_(site, convolution.history) {}

    [[nodiscard]] std::size_t scratch_bytes(std::int64_t channels) const {
        return (taps_.width + 1) * channels * sizeof(float);
    }

    void operator()(const Patch& patch, const Rows& output, std::byte* scratch) const {
        const std::int64_t n = taps_.width;
        auto* const zeros = reinterpret_cast<float*>(scratch);
        float* const by_tap = zeros + patch.channels;
        std::fill_n(zeros, patch.channels, 0.0F);
        for (std::int64_t c = 0; c < patch.channels; ++c) {
            for (std::int64_t j = 0; j < n; ++j) {
                by_tap[j * patch.channels + c] = taps_[patch.channel + c][j];
            }
        }
        const auto input = [&, start = history_.start()](std::int64_t token) -> const float* {
            if (token >= 0) {
                return input_[token] + patch.channel;
            }
            return start != nullptr ? start + (n - 1 + token) * input_.width + patch.channel : zeros;
        };
        for (std::int64_t token = patch.token; token < patch.end_token; ++token) {
            const std::int64_t snapshot = token - (input_.count - history_.count());
            float* sums = output[token] + patch.channel;
            std::fill_n(sums, patch.channels, 0.0F);
            for (std::int64_t j = 0; j < n; ++j) {
                const float* x = input(token - (n - 1) + j);
                for (std::int64_t c = 0; c < patch.channels; ++c) {
                    sums[c] += by_tap[j * patch.channels + c] * x[c];
                }
                if (snapshot >= 0 && j > 0) {
                    std::copy_n(x, patch.channels,
                                history_[snapshot] + (j - 1) * input_.width + patch.channel);
                }
            }
        }
    }

private:
    Rows taps_;
    Rows input_;
    Snapshots history_;
};

class DeltaNetPhases {
public:
    DeltaNetPhases(const Site& site, const DeltaNet& op)
        : site_(site),
          op_(op),
          heads_(site.graph[op.decay].width),
          prepared_(site.rows(op.input)),
          gates_(reinterpret_cast<DeltaTask::Gate*>(site.workspace + site.graph[op.input].bytes())) {
        prepared_.first = reinterpret_cast<float*>(site.workspace);
    }

    [[nodiscard]] Phase prepare() const {
        const Rows input = site_.rows(op_.input);
        const auto convolve =
            op_.convolution ? std::optional(Convolver(site_, *op_.convolution, op_.input)) : std::nullopt;
        const auto work = [=, kernels = &site_.kernels, prepared = prepared_, key_heads = op_.key_heads,
                           epsilon = op_.epsilon,
                           gate = gate_maker()](const Patch& patch, std::byte* scratch) {
            const std::int64_t head = patch.channel / patch.channels;
            const float unit = head < key_heads ? 1 / std::sqrt(static_cast<float>(patch.channels)) : 1;
            if (convolve) {
                (*convolve)(patch, prepared, scratch);
            }
            for (std::int64_t token = patch.token; token < patch.end_token; ++token) {
                const std::span<float> values = prepared.span(token).subspan(patch.channel, patch.channels);
                if (convolve) {
                    kernels->silu(values);
                } else {
                    std::copy_n(input[token] + patch.channel, patch.channels, values.data());
                }
                if (head >= 2 * key_heads) {
                    gate(head - 2 * key_heads, token);
                    continue;
                }
                const float scale = unit / std::sqrt(kernels->sum_of_squares(values) + epsilon);
                for (float& value : values) {
                    value *= scale;
                }
            }
        };
        return each_patch(input, op_.head_width, work,
                          convolve ? convolve->scratch_bytes(op_.head_width) : 0);
    }

    [[nodiscard]] Phase recur() const {
        const std::int64_t width = op_.head_width;
        const std::int64_t strips = width / delta_strip;
        const std::int64_t strip_values = width * delta_strip;
        const Snapshots memory(site_, op_.memory);
        const Rows output = site_.rows(op_.output);
        const auto work = [=, run = site_.kernels.delta_rule, prepared = prepared_, gates = gates_,
                           key_heads = op_.key_heads, group = heads_ / op_.key_heads,
                           sharing = op_.sharing](std::int64_t item, std::byte* scratch) {
            const std::int64_t head = item / strips;
            const std::int64_t key_head = sharing == Sharing::tiled ? head % key_heads : head / group;
            std::array<float*, most_vector_tokens> snapshots{};
            for (std::int64_t i = 0; i < memory.count(); ++i) {
                snapshots[i] = memory[i] + item * strip_values;
            }
            auto* const state = reinterpret_cast<float*>(scratch);
            if (memory.start() == nullptr) {
                std::fill_n(state, strip_values, 0.0F);
            }
            run({.queries = prepared.first + key_head * width,
                 .keys = prepared.first + (key_heads + key_head) * width,
                 .values = prepared.first + 2 * key_heads * width + item * delta_strip,
                 .input_stride = prepared.width,
                 .gates = gates + head * prepared.count,
                 .tokens = prepared.count,
                 .head_width = width,
                 .start = memory.start() != nullptr ? memory.start() + item * strip_values : state,
                 .snapshots = std::span(snapshots).first(memory.count()),
                 .scratch = state,
                 .outputs = output.first + item * delta_strip,
                 .output_stride = output.width});
        };
        return {.items = heads_ * strips,
                .work = work,
                .scratch_bytes = strip_values * sizeof(float),
                .in_runs = prepared_.count <= most_vector_tokens};
    }

    [[nodiscard]] Phase normalise_and_gate() const {
        const Normaliser normalise(site_, op_.gated_norm->norm, op_.head_width);
        const Rows gate = site_.rows(op_.gated_norm->gate);
        const Rows output = site_.rows(op_.output);
        const auto work = [=, silu = site_.kernels.silu](std::int64_t token, std::byte* scratch) {
            normalise(output.span(token), output[token]);
            multiply_by_gate(output.span(token), gate[token], silu, scratch);
        };
        return each_row(output.count, output.width, work, output.width * sizeof(float));
    }

private:
    [[nodiscard]] std::function<void(std::int64_t head, std::int64_t token)> gate_maker() const {
        const Rows decay = site_.rows(op_.decay);
        const Rows strength = site_.rows(op_.strength);
        const float* bias = op_.gates ? site_.address<float>(op_.gates->bias) : nullptr;
        const float* rate = op_.gates ? site_.address<float>(op_.gates->rate) : nullptr;
        return [=, gates = gates_](std::int64_t head, std::int64_t token) {
            const float a = decay[token][head];
            const float b = strength[token][head];
            gates[head * decay.count + token] =
                bias != nullptr ? DeltaTask::Gate{std::exp(rate[head] * softplus(a + bias[head])), sigmoid(b)}
                                : DeltaTask::Gate{std::exp(a), b};
        };
    }

    const Site& site_;
    const DeltaNet& op_;
    std::int64_t heads_;
    Rows prepared_;
    DeltaTask::Gate* gates_; // by head, then by token
};

} // namespace

Launch launch_of(const Site& site, const Convolve& op) {
    constexpr std::int64_t channels = 256;
    const Convolver convolve(site, op.convolution, op.input);
    const Rows output = site.rows(op.output);
    const auto work = [=](const Patch& patch, std::byte* scratch) { convolve(patch, output, scratch); };
    return {"convolve_f32", {each_patch(output, channels, work, convolve.scratch_bytes(channels))}};
}

std::size_t workspace_bytes_of(const Graph& graph, const DeltaNet& op) {
    return graph[op.input].bytes() + graph[op.decay].values() * sizeof(DeltaTask::Gate);
}

Launch launch_of(const Site& site, const DeltaNet& op) {
    const DeltaNetPhases phases(site, op);
    Launch launch{kernel_with("gated_delta_net", {op.convolution ? "convolution" : "",
                                                  op.gates ? "gates" : "", op.gated_norm ? "norm" : ""}),
                  {phases.prepare(), phases.recur()}};
    if (op.gated_norm) {
        launch.phases.push_back(phases.normalise_and_gate());
    }
    return launch;
}

} // namespace fuselab::engine::cpu
