#include "bench/arms/workers/llama/model.hpp"

#include <array>
#include <cstdlib>

namespace fuselab::bench::llama {

Model::Model(const Settings& settings, Log& log)
    : settings_(settings),
      log_(log),
      devices_(chosen_devices(settings)),
      shares_(device_shares(settings)),
      overrides_(settings),
      model_(llama_model_load_from_file(settings.model.c_str(),
                                        model_parameters(settings, devices_, shares_, overrides_.list())),
             llama_model_free),
      threads_(settings.threads) {
    if (!model_) {
        throw log.failure("load " + settings.model, ErrorKind::bad_input);
    }
    if (!settings.lora.empty()) {
        adapter_ = llama_adapter_lora_init(model_.get(), settings.lora.c_str());
        if (adapter_ == nullptr) {
            throw log.failure("load the adapter " + settings.lora, ErrorKind::bad_input);
        }
    }
    largest_context();
}

Context& Model::context(int positions) {
    const llama_context_params parameters = context_parameters(settings_, positions, threads_.count());
    return with_room([&]() -> Context& {
        return contexts_
            .try_emplace(positions, model_.get(), parameters, threads_.pool(), log_,
                         ContextUse{adapter_, settings_.sequences})
            .first->second;
    });
}

Context& Model::checking_context(int positions, int sequences, bool can_cut) {
    const std::tuple kind(positions, sequences, can_cut);
    if (checking_context_ && kind == checking_kind_) {
        return *checking_context_;
    }
    checking_kind_ = kind;
    Settings own = settings_;
    own.sequences = sequences > 1 ? sequences : settings_.sequences;
    const llama_context_params parameters = context_parameters(own, positions, threads_.count());
    return with_room([&]() -> Context& {
        return checking_context_.emplace(
            model_.get(), parameters, threads_.pool(), log_,
            ContextUse{adapter_, sequences > 1 ? 1 : settings_.sequences, can_cut});
    });
}

Context& Model::with_room(const std::function<Context&()>& create) {
    try {
        return create();
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::out_of_memory || (contexts_.empty() && !checking_context_)) {
            throw;
        }
    }
    contexts_.clear();
    checking_context_.reset();
    return create();
}

Context Model::watched_context(int positions, ggml_backend_sched_eval_callback callback, void* data) {
    llama_context_params parameters = context_parameters(settings_, positions, threads_.count());
    parameters.cb_eval = callback;
    parameters.cb_eval_user_data = data;
    contexts_.clear(); // a deep cache may fit only once
    return {model_.get(), parameters, threads_.pool(), log_, {adapter_, settings_.sequences}};
}

int Model::vocab() const {
    return llama_vocab_n_tokens(llama_model_get_vocab(model_.get()));
}

int Model::experts() const {
    const auto metadata = [&](const std::string& key) {
        std::array<char, 128> text{};
        llama_model_meta_val_str(model_.get(), key.c_str(), text.data(), text.size());
        return std::string(text.data());
    };
    return static_cast<int>(
        std::strtol(metadata(metadata("general.architecture") + ".expert_count").c_str(), nullptr, 10));
}

/// The output counts as one more layer.
bool Model::offloads_every_layer() const {
    return (settings_.gpu_layers < 0 || settings_.gpu_layers > llama_model_n_layer(model_.get())) &&
           overrides_.list() == nullptr && !settings_.cache_on_cpu;
}

Tokens Model::tokenize(std::string_view text) const {
    const llama_vocab* vocabulary = llama_model_get_vocab(model_.get());
    if (llama_vocab_type(vocabulary) == LLAMA_VOCAB_TYPE_NONE) {
        throw Error(ErrorKind::unsupported, "the model has no tokenizer");
    }
    Tokens tokens;
    const auto fill = [&] {
        return llama_tokenize(vocabulary, text.data(), static_cast<int>(text.size()), tokens.data(),
                              static_cast<int>(tokens.size()), /*add_special=*/true, /*parse_special=*/false);
    };
    tokens.resize(std::abs(fill())); // with no room, it answers with the negated count
    fill();
    return tokens;
}

} // namespace fuselab::bench::llama
