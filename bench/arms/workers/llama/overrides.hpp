// Which weights are kept in another buffer than their layer's: llama-bench's -ot and -ncmoe.
#pragma once

#include "bench/arms/workers/llama/settings.hpp"

#include <deque>

namespace fuselab::bench::llama {

class Overrides {
public:
    /// The back ends must be started.
    explicit Overrides(const Settings& settings);
    Overrides(const Overrides&) = delete;
    Overrides& operator=(const Overrides&) = delete;

    /// Null when there are none.
    [[nodiscard]] const llama_model_tensor_buft_override* list() const {
        return patterns_.empty() ? nullptr : list_.data();
    }

private:
    std::deque<std::string> patterns_; // which `list_` points into
    std::vector<llama_model_tensor_buft_override> list_;
};

} // namespace fuselab::bench::llama
