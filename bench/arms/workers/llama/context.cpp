#include "bench/arms/workers/llama/context.hpp"

#include "bench/arms/workers/llama/settings.hpp"
#include "bench/arms/workers/protocol/timed_work.hpp"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define FUSELAB_NVTX(call) call
#else
#define FUSELAB_NVTX(call)
#endif

#include <algorithm>
#include <chrono>

namespace fuselab::bench::llama {

Context::Context(llama_model* model, const llama_context_params& parameters, ggml_threadpool* threads,
                 Log& log, const ContextUse& use)
    : cutter_(llama_model_n_embd(model)),
      context_(llama_init_from_model(model, use.can_cut ? cutter_.watching(parameters) : parameters),
               llama_free),
      log_(log),
      vocab_(llama_vocab_n_tokens(llama_model_get_vocab(model))),
      sequences_(use.sequences, vocab_) {
    if (!context_) {
        throw log.failure("create a context of " + std::to_string(parameters.n_ctx) + " positions",
                          ErrorKind::unsupported);
    }
    if (use.adapter != nullptr && !apply_adapter(context_.get(), use.adapter)) {
        throw log.failure("apply the adapter", ErrorKind::unsupported);
    }
    llama_attach_threadpool(context_.get(), threads, nullptr);
}

Timing Context::time(const TimedWork& work) {
    seek(work.position);
    Tokens tokens = seeded_tokens(work.seed, work.position, work.prompt + work.generate, vocab_);
    std::vector<float> sample;
    sample.reserve((work.generate + 1) * sample_width);

    FUSELAB_NVTX(nvtxRangePushA("fuselab:timed"));
    const auto start = std::chrono::steady_clock::now();
    if (work.prompt > 0) {
        submit(std::span(tokens).first(work.prompt));
        add_sample(sample, row(-1));
    }
    for (llama_token& token : std::span(tokens).last(work.generate)) {
        submit({&token, 1});
        add_sample(sample, row(-1));
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    FUSELAB_NVTX(nvtxRangePop());
    return {elapsed.count(), std::move(sample)};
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

void Context::logits(LogitsWork work, const TakeRow& take) {
    if (std::min<std::size_t>(work.batch, work.tokens.size()) > most_tokens()) {
        throw Error(ErrorKind::bad_input,
                    "a batch of " + std::to_string(work.batch) + " is more than was loaded for");
    }
    const std::vector<int> watched = sequences_.worth_watching();
    const std::ptrdiff_t turns = std::ssize(watched);
    for (std::ptrdiff_t turn = 0; turn < turns; ++turn) {
        const auto take_share = [&](int token, std::span<const float> row) {
            const std::ptrdiff_t rows_after = std::ssize(work.tokens) - 1 - token;
            if (rows_after * turns / work.rows == turns - 1 - turn) {
                take(token, row);
            }
        };
        clear();
        sequences_.watch(watched[turn]);
        feed(work.prefix);
        for (int first = 0; first < std::ssize(work.tokens); first += work.batch) {
            evaluate(work, first, take_share);
        }
    }
}

CutRecord Context::cut(LogitsWork work, Cut cut) {
    const int sequences = sequences_.count();
    const int micro_batch = std::max(1, static_cast<int>(llama_n_ubatch(context_.get())) / sequences);
    CutRecord record(std::ssize(work.tokens));
    // The watched sequence is the last, and the others' streams are replaced by values of their own.
    const auto begin = [&](Tokens& tokens, int first, int most, bool is_recorded) {
        const std::span own =
            std::span(tokens).subspan(first, std::min<std::size_t>(most, tokens.size() - first));
        Tokens all;
        for (int distance = sequences - 1; distance >= 0; --distance) {
            for (const llama_token token : own) {
                all.push_back((token + distance) % vocab_);
            }
        }
        record.begin(all,
                     is_recorded ? std::optional(first + std::ssize(own) - std::ssize(all)) : std::nullopt);
        return own;
    };
    cutter_.cut_into(record, cut, sequences);
    clear();
    for (int first = 0; first < std::ssize(work.prefix); first += micro_batch) {
        feed(begin(work.prefix, first, micro_batch, false));
    }
    if (work.sequences == 1) {
        work.batch = std::min(work.batch, micro_batch);
    }
    for (int first = 0; first < std::ssize(work.tokens); first += work.batch) {
        begin(work.tokens, first, work.batch, true);
        evaluate(work, first, [&](int token, std::span<const float> row) { record.add_logits(token, row); });
    }
    return record;
}

/// The batch that starts at token `first`.
void Context::evaluate(LogitsWork& work, int first, const TakeRow& take) {
    const int total = static_cast<int>(work.tokens.size());
    llama_batch batch = llama_batch_get_one(&work.tokens[first], std::min(work.batch, total - first));
    const int run = batch.n_tokens / work.sequences;
    std::vector<std::int8_t> wanted(batch.n_tokens);
    std::vector<llama_pos> positions(batch.n_tokens);
    std::vector<llama_seq_id> sequences(batch.n_tokens);
    std::vector<llama_seq_id*> sequence_lists(batch.n_tokens);
    std::vector<std::int32_t> list_lengths(batch.n_tokens, 1);
    for (int index = 0; index < batch.n_tokens; ++index) {
        wanted[index] = first + index >= total - work.rows ? 1 : 0;
        positions[index] = position_ / work.sequences + index % run;
        sequences[index] = index / run;
        sequence_lists[index] = &sequences[index];
    }
    batch.logits = wanted.data();
    if (work.sequences > 1) {
        batch.pos = positions.data();
        batch.seq_id = sequence_lists.data();
        batch.n_seq_id = list_lengths.data();
    }
    decode(batch);
    llama_synchronize(context_.get());
    for (int index = 0; index < batch.n_tokens; ++index) {
        if (wanted[index] != 0) {
            take(first + index, row(index));
        }
    }
}

void Context::decode(const llama_batch& batch) {
    constexpr int no_cache_slot = 1;
    constexpr int allocation_failed = -2;
    const int status = llama_decode(context_.get(), sequences_.spread(batch, position_));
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

void Context::submit(std::span<llama_token> tokens) {
    const std::size_t batch = most_tokens();
    for (std::size_t first = 0; first < tokens.size(); first += batch) {
        decode(llama_batch_get_one(&tokens[first], static_cast<int>(std::min(batch, tokens.size() - first))));
    }
}

/// Ends with the last token's logits on the host.
void Context::feed(std::span<llama_token> tokens) {
    submit(tokens);
    llama_synchronize(context_.get());
}

void Context::clear() {
    llama_memory_clear(llama_get_memory(context_.get()), false);
    position_ = 0;
}

/// A recurrent state refuses, and a sliding window that has moved on has lost the cells that would be needed.
bool Context::rewind(int position) {
    llama_memory_t memory = llama_get_memory(context_.get());
    if (llama_memory_seq_pos_min(memory, 0) > 0 ||
        !llama_memory_seq_rm(memory, sequences_.count() == 1 ? 0 : -1, position, -1)) {
        return false;
    }
    position_ = position;
    return true;
}

void Context::seek(int position) {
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
            worth_saving = sequences_.count() == 1;
        }
    }
    Tokens missing = seeded_tokens(filling_seed, position_, position - position_, vocab_);
    feed(missing);
    if (worth_saving) {
        saved_ = {position, std::vector<std::uint8_t>(llama_state_seq_get_size(context_.get(), 0))};
        llama_state_seq_get_data(context_.get(), saved_.bytes.data(), saved_.bytes.size(), 0);
    }
}

/// Waits for the device, as llama_synchronize does.
std::span<const float> Context::row(int index) const {
    const float* values = llama_get_logits_ith(context_.get(), sequences_.row_of(index));
    if (values == nullptr) {
        throw log_.failure("give logits", ErrorKind::unsupported);
    }
    return {values, static_cast<std::size_t>(vocab_)};
}

} // namespace fuselab::bench::llama
