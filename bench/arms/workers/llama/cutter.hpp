// Cuts llama.cpp's graph through its evaluation callback. Between two cuts the back end gets the nodes as one
// graph, at their usual addresses, and fuses them as it always does.
#pragma once

#include "bench/arms/workers/protocol/cuts.hpp"

#include <llama.h>

#include <optional>
#include <vector>

namespace fuselab::bench::llama {

class Cutter {
public:
    explicit Cutter(std::int64_t stream_width) : width_(stream_width) {}
    Cutter(const Cutter&) = delete;
    Cutter& operator=(const Cutter&) = delete;

    /// The parameters of a context that reports to this object, which must outlive it.
    [[nodiscard]] llama_context_params watching(llama_context_params parameters);

    /// The record must live through the evaluations that follow. Of several sequences it keeps the last.
    void cut_into(CutRecord& record, Cut cut, int sequences);

private:
    [[nodiscard]] std::optional<int> cut_at(const ggml_tensor& node) const;
    void exchange(ggml_tensor& stream, int block);

    std::int64_t width_;
    CutRecord* record_ = nullptr;
    Cut cut_ = Cut::block;
    int sequences_ = 1;
    std::vector<float> values_;
};

} // namespace fuselab::bench::llama
