// Sorts the columns of an expert product by expert, so that each expert's weights meet all of its tokens at
// once.
#pragma once

#include "engine/backends/cuda/kernels/lowering.hpp"

#include <algorithm>

namespace fuselab::engine::cuda {

/// Some columns that share an expert: `count` entries of ExpertRuns::columns, from `first`.
struct ExpertRun {
    int expert;
    int first;
    int count;
};

/// These live in the workspace.
struct ExpertRuns {
    int* count;
    int* columns;
    ExpertRun* runs;

    static int most_runs(int columns, int experts, int run_columns) {
        return std::min(columns, columns / run_columns + experts);
    }

    static std::size_t bytes(int columns, int experts, int run_columns) {
        return sizeof(int) * (1 + columns) + sizeof(ExpertRun) * most_runs(columns, experts, run_columns);
    }

    static ExpertRuns in(std::byte* workspace, int columns) {
        int* words = reinterpret_cast<int*>(workspace);
        return {words, words + 1, reinterpret_cast<ExpertRun*>(words + 1 + columns)};
    }
};

Launch sort_by_expert_launch(const int* experts, int columns, int run_columns, ExpertRuns runs);

} // namespace fuselab::engine::cuda
