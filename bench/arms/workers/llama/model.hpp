// A loaded llama.cpp model with its threads and contexts.
#pragma once

#include "bench/arms/workers/llama/context.hpp"
#include "bench/arms/workers/llama/devices.hpp"
#include "bench/arms/workers/llama/overrides.hpp"
#include "bench/arms/workers/llama/threads.hpp"

#include <map>
#include <optional>
#include <string_view>
#include <tuple>

namespace fuselab::bench::llama {

class Model {
public:
    /// The back ends must be started.
    Model(const Settings& settings, Log& log);

    /// Speed depends on a context's size, so each test gets one of its own size, as in llama-bench. They are
    /// kept while memory lasts, and with them their caches and GPU graphs.
    Context& context(int positions);
    Context& largest_context() { return context(settings_.context); }
    /// One that is not kept, whose scheduler shows each node to `callback`.
    Context watched_context(int positions, ggml_backend_sched_eval_callback callback, void* data);

    /// For the checks alone, with this many positions for each sequence. A request that fills several itself
    /// has those in place of the settings' own. It lasts until another is asked for.
    Context& checking_context(int positions, int sequences, bool can_cut);

    [[nodiscard]] const Settings& settings() const { return settings_; }
    [[nodiscard]] const Threads& threads() const { return threads_; }
    [[nodiscard]] int vocab() const;
    [[nodiscard]] int experts() const; // 0 for a dense model
    [[nodiscard]] bool offloads_every_layer() const;
    [[nodiscard]] Tokens tokenize(std::string_view text) const;

private:
    /// Tries once more without the contexts that were kept, if they are in its way.
    Context& with_room(const std::function<Context&()>& create);

    Settings settings_;
    Log& log_;
    std::vector<ggml_backend_dev_t> devices_;
    std::vector<float> shares_;
    Overrides overrides_;
    std::unique_ptr<llama_model, decltype(&llama_model_free)> model_;
    llama_adapter_lora* adapter_ = nullptr; // freed with the model
    Threads threads_;
    std::map<int, Context> contexts_;
    std::optional<Context> checking_context_;
    std::tuple<int, int, bool> checking_kind_; // the arguments that made it
};

} // namespace fuselab::bench::llama
