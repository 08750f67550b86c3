// One llama.cpp context, and the work that requests do on it.
#pragma once

#include "bench/arms/workers/llama/cutter.hpp"
#include "bench/arms/workers/llama/log.hpp"
#include "bench/arms/workers/llama/sequences.hpp"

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

struct Timing {
    double seconds = 0;
    std::vector<float> sample;
};

/// `tokens` are fed `batch` at a time after `prefix`, and the last `rows` of them give logits.
struct LogitsWork {
    Tokens prefix;
    Tokens tokens;
    int batch = 1;
    int rows = 0;
    int sequences = 1; // each batch holds an equal run of each
};

using TakeRow = std::function<void(int token, std::span<const float> row)>;

struct ContextUse {
    llama_adapter_lora* adapter = nullptr;
    int sequences = 1;    // that go through each request at once
    bool can_cut = false; // it then waits for its device more often, and so is never timed
};

class Context {
public:
    Context(llama_model* model, const llama_context_params& parameters, ggml_threadpool* threads, Log& log,
            const ContextUse& use);

    /// With the calls and synchronisations that llama-bench times.
    Timing time(const TimedWork& work);

    Tokens generate(Tokens prompt, int count);

    /// Where several sequences go through it, those worth watching each give a share of the rows.
    void logits(LogitsWork work, const TakeRow& take);

    /// The same work, a micro-batch at a time and in pieces.
    CutRecord cut(LogitsWork work, Cut cut);

private:
    struct SavedState {
        int position = 0;
        std::vector<std::uint8_t> bytes;
    };

    [[nodiscard]] std::size_t most_tokens() const {
        return llama_n_batch(context_.get()) / sequences_.count();
    }
    void evaluate(LogitsWork& work, int first, const TakeRow& take);
    void decode(const llama_batch& batch);
    void submit(std::span<llama_token> tokens);
    void feed(std::span<llama_token> tokens);
    void clear();
    bool rewind(int position);
    void seek(int position);
    [[nodiscard]] std::span<const float> row(int index) const;

    Cutter cutter_;
    std::unique_ptr<llama_context, decltype(&llama_free)> context_;
    Log& log_;
    int vocab_;
    Sequences sequences_;
    int position_ = 0;
    SavedState saved_; // for caches that cannot rewind
};

} // namespace fuselab::bench::llama
