#include "bench/arms/workers/llama/context.hpp"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define FUSELAB_NVTX(call) call
#else
#define FUSELAB_NVTX(call)
#endif

#include <algorithm>
#include <chrono>

namespace fuselab::bench::llama {
namespace {

std::uint64_t splitmix64(std::uint64_t state) {
    state += 0x9e3779b97f4a7c15;
    state = (state ^ (state >> 30)) * 0xbf58476d1ce4e5b9;
    state = (state ^ (state >> 27)) * 0x94d049bb133111eb;
    return state ^ (state >> 31);
}

} // namespace

Context::Context(llama_model* model, const llama_context_params& parameters, ggml_threadpool* threads,
                 Log& log)
    : context_(llama_init_from_model(model, parameters), llama_free),
      log_(log),
      vocab_(llama_vocab_n_tokens(llama_model_get_vocab(model))) {
    if (!context_) {
        throw log.failure("create a context of " + std::to_string(parameters.n_ctx) + " positions",
                          ErrorKind::unsupported);
    }
    llama_attach_threadpool(context_.get(), threads, nullptr);
}

double Context::time(const TimedWork& work) {
    seek(work.position, work.seed);
    Tokens tokens = seeded_tokens(work.seed, work.position, work.prompt + work.generate);

    FUSELAB_NVTX(nvtxRangePushA("fuselab:timed"));
    const auto start = std::chrono::steady_clock::now();
    if (work.prompt > 0) {
        feed(std::span(tokens).first(work.prompt));
    }
    for (llama_token& token : std::span(tokens).last(work.generate)) {
        feed({&token, 1});
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    FUSELAB_NVTX(nvtxRangePop());
    return elapsed.count();
}

Tokens Context::generate(Tokens prompt, int count) {
    clear();
    feed(prompt);
    Tokens generated;
    while (std::ssize(generated) < count) {
        if (!generated.empty()) {
            feed({&generated.back(), 1});
        }
        const std::span<const float> last = row(-1);
        generated.push_back(static_cast<llama_token>(std::ranges::max_element(last) - last.begin()));
    }
    return generated;
}

void Context::logits(Tokens prefix, Tokens tokens, int batch, int rows,
                     const std::function<void(std::span<const float>)>& take) {
    if (std::min<std::size_t>(batch, tokens.size()) > llama_n_batch(context_.get())) {
        throw Error(ErrorKind::bad_input,
                    "a batch of " + std::to_string(batch) + " is more than was loaded for");
    }
    clear();
    feed(prefix);
    const int total = static_cast<int>(tokens.size());
    std::vector<std::int8_t> wanted(total);
    std::fill(wanted.end() - rows, wanted.end(), 1);
    for (int first = 0; first < total; first += batch) {
        llama_batch part = llama_batch_get_one(&tokens[first], std::min(batch, total - first));
        part.logits = &wanted[first];
        decode(part);
        llama_synchronize(context_.get());
        for (int index = 0; index < part.n_tokens; ++index) {
            if (wanted[first + index] != 0) {
                take(row(index));
            }
        }
    }
}

void Context::decode(const llama_batch& batch) {
    constexpr int no_cache_slot = 1;
    constexpr int allocation_failed = -2;
    const int status = llama_decode(context_.get(), batch);
    if (status == 0) {
        position_ += batch.n_tokens;
        return;
    }
    clear(); // a part of the batch may be in the cache
    if (status == no_cache_slot) {
        throw Error(ErrorKind::bad_input, "the request runs past the end of the context");
    }
    throw log_.failure("decode (status " + std::to_string(status) + ")",
                       status == allocation_failed ? ErrorKind::out_of_memory : ErrorKind::system);
}

/// Ends with the last token's logits on the host.
void Context::feed(std::span<llama_token> tokens) {
    const std::size_t batch = llama_n_batch(context_.get());
    for (std::size_t first = 0; first < tokens.size(); first += batch) {
        decode(llama_batch_get_one(&tokens[first], static_cast<int>(std::min(batch, tokens.size() - first))));
    }
    llama_synchronize(context_.get());
}

void Context::clear() {
    llama_memory_clear(llama_get_memory(context_.get()), false);
    position_ = 0;
}

/// A recurrent state refuses, and a sliding window that has moved on has lost the cells that would be needed.
bool Context::rewind(int position) {
    llama_memory_t memory = llama_get_memory(context_.get());
    if (llama_memory_seq_pos_min(memory, 0) > 0 || !llama_memory_seq_rm(memory, 0, position, -1)) {
        return false;
    }
    position_ = position;
    return true;
}

void Context::seek(int position, std::uint64_t seed) {
    bool worth_saving = false;
    if (position == 0) {
        clear();
    } else if (position < position_ && !rewind(position)) {
        clear();
        const bool usable = saved_.position > 0 && saved_.position <= position;
        if (usable &&
            llama_state_seq_set_data(context_.get(), saved_.bytes.data(), saved_.bytes.size(), 0) > 0) {
            position_ = saved_.position;
        } else {
            worth_saving = true;
        }
    }
    Tokens missing = seeded_tokens(seed, position_, position - position_);
    feed(missing);
    if (worth_saving) {
        saved_ = {position, std::vector<std::uint8_t>(llama_state_seq_get_size(context_.get(), 0))};
        llama_state_seq_get_data(context_.get(), saved_.bytes.data(), saved_.bytes.size(), 0);
    }
}

Tokens Context::seeded_tokens(std::uint64_t seed, int position, int count) const {
    Tokens tokens(count);
    for (llama_token& token : tokens) {
        token = static_cast<llama_token>(splitmix64((seed << 32) + position++) % vocab_);
    }
    return tokens;
}

std::span<const float> Context::row(int index) const {
    const float* values = llama_get_logits_ith(context_.get(), index);
    if (values == nullptr) {
        throw log_.failure("give logits", ErrorKind::unsupported);
    }
    return {values, static_cast<std::size_t>(vocab_)};
}

} // namespace fuselab::bench::llama
