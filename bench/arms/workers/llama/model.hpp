// A loaded llama.cpp model with its threads and contexts.
#pragma once

#include "bench/arms/workers/llama/context.hpp"
#include "bench/arms/workers/llama/devices.hpp"
#include "bench/arms/workers/llama/threads.hpp"

#include <map>
#include <string_view>

namespace fuselab::bench::llama {

class Model {
public:
    /// The back ends must be started.
    Model(const Settings& settings, Log& log);

    /// Speed depends on a context's size, so each test gets one of its own size, as in llama-bench. They are
    /// kept while memory lasts, and with them their caches and GPU graphs.
    Context& context(int positions);
    Context& largest_context() { return context(settings_.context); }

    [[nodiscard]] const Settings& settings() const { return settings_; }
    [[nodiscard]] const Threads& threads() const { return threads_; }
    [[nodiscard]] int vocab() const;
    [[nodiscard]] int experts() const; // 0 for a dense model
    [[nodiscard]] bool offloads_every_layer() const;
    [[nodiscard]] Tokens tokenize(std::string_view text) const;

private:
    Settings settings_;
    Log& log_;
    std::vector<ggml_backend_dev_t> devices_;
    std::vector<float> shares_;
    std::unique_ptr<llama_model, decltype(&llama_model_free)> model_;
    Threads threads_;
    std::map<int, Context> contexts_;
};

} // namespace fuselab::bench::llama
