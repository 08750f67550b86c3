// One llama.cpp context with one sequence in its cache, and the work that requests do on it.
#pragma once

#include "bench/arms/workers/llama/log.hpp"

#include <llama.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace fuselab::bench::llama {

using Tokens = std::vector<llama_token>;

struct TimedWork {
    int prompt = 0;
    int generate = 0;
    int position = 0;
    std::uint64_t seed = 0;
};

class Context {
public:
    Context(llama_model* model, const llama_context_params& parameters, ggml_threadpool* threads, Log& log);

    /// Seconds for the work, with the calls and synchronisations that llama-bench times.
    double time(const TimedWork& work);

    Tokens generate(Tokens prompt, int count);

    /// Hands `take` the logits of the last `rows` of `tokens`, which are fed `batch` at a time after
    /// `prefix`.
    void logits(Tokens prefix, Tokens tokens, int batch, int rows,
                const std::function<void(std::span<const float>)>& take);

private:
    struct SavedState {
        int position = 0;
        std::vector<std::uint8_t> bytes;
    };

    void decode(const llama_batch& batch);
    void feed(std::span<llama_token> tokens);
    void clear();
    bool rewind(int position);
    void seek(int position, std::uint64_t seed);
    [[nodiscard]] Tokens seeded_tokens(std::uint64_t seed, int position, int count) const;
    [[nodiscard]] std::span<const float> row(int index) const;

    std::unique_ptr<llama_context, decltype(&llama_free)> context_;
    Log& log_;
    int vocab_;
    int position_ = 0;
    SavedState saved_; // for caches that cannot rewind
};

} // namespace fuselab::bench::llama
