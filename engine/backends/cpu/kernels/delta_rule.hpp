// The gated delta rule for one strip of a head. The strip's state stays in the first-level cache for a whole
// prompt, and one sweep over it updates it, answers this token's query and recalls for the next token's key.
#pragma once

#include "engine/backends/cpu/kernels/vectors.hpp"

namespace fuselab::engine::cpu {

template <class Simd>
struct DeltaRule {
    using V = Vectors<Simd>;
    using Floats = typename Simd::Floats;
    static constexpr int lanes = Simd::lanes;
    static constexpr int vectors = delta_strip / lanes;

    struct Strip {
        Floats parts[vectors] = {};
    };

    /// S k, summed in the order in which step() sums it, so that a batch rounds as single tokens do.
    static Strip recall(const float* state, const float* key, std::int64_t head_width) {
        Strip recalled;
        for (std::int64_t j = 0; j < head_width; ++j) {
            FUSELAB_UNROLL
            for (int i = 0; i < vectors; ++i) {
                recalled.parts[i] = Simd::multiply_add(V::load(state + j * delta_strip + i * lanes),
                                                       V::splat(key[j]), recalled.parts[i]);
            }
        }
        return recalled;
    }

    /// From what the state recalls for this token's key to what the new one recalls for the next token's.
    static Strip step(const DeltaTask& task, std::int64_t token, const Strip& recalled, const float* from,
                      float* to) {
        const float* query = task.queries + token * task.input_stride;
        const float* key = task.keys + token * task.input_stride;
        const float* next_key = token + 1 < task.tokens ? key + task.input_stride : key;
        const float* value = task.values + token * task.input_stride;
        const auto [kept, strength] = task.gates[token];
        Strip correction;
        FUSELAB_UNROLL
        for (int i = 0; i < vectors; ++i) {
            correction.parts[i] = strength * (V::load(value + i * lanes) - kept * recalled.parts[i]);
        }
        Strip answer;
        Strip next;
        for (std::int64_t j = 0, end = task.head_width; j < end; ++j) {
            const Floats k = V::splat(key[j]);
            const Floats q = V::splat(query[j]);
            const Floats next_k = V::splat(next_key[j]);
            FUSELAB_UNROLL
            for (int i = 0; i < vectors; ++i) {
                const std::int64_t at = j * delta_strip + i * lanes;
                const Floats state = Simd::multiply_add(correction.parts[i], k, kept * V::load(from + at));
                V::store(state, to + at);
                answer.parts[i] = Simd::multiply_add(state, q, answer.parts[i]);
                next.parts[i] = Simd::multiply_add(state, next_k, next.parts[i]);
            }
        }
        FUSELAB_UNROLL
        for (int i = 0; i < vectors; ++i) {
            V::store(answer.parts[i], task.outputs + token * task.output_stride + i * lanes);
        }
        return next;
    }

    static void run(const DeltaTask& task) {
        const std::int64_t first_kept = task.tokens - std::ssize(task.snapshots);
        const float* state = task.start;
        Strip recalled = recall(state, task.keys, task.head_width);
        for (std::int64_t token = 0; token < task.tokens; ++token) {
            float* next = token < first_kept ? task.scratch : task.snapshots[token - first_kept];
            recalled = step(task, token, recalled, state, next);
            state = next;
        }
    }
};

} // namespace fuselab::engine::cpu
