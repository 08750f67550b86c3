// The models, tests and settings that a run sweeps, and the cells that they make.
#pragma once

#include "bench/config/exclusion.hpp"
#include "bench/config/option.hpp"
#include "bench/core/cell.hpp"

#include <map>
#include <span>
#include <string>
#include <vector>

namespace fuselab::bench {

struct Matrix {
    std::vector<std::string> models;
    std::vector<std::string> controls; // models that the patch should leave alone
    std::vector<int> prompts;          // none means the default; 0 drops the test
    std::vector<int> generations;
    std::vector<Test> combined;
    std::map<std::string, std::vector<Value>> sweeps; // by setting
    std::vector<Exclusion> exclusions;

    /// The controls come last, and none comes twice.
    [[nodiscard]] std::vector<std::string> all_models() const;
};

Options matrix_options(Matrix& matrix);

/// For each model, pair of arms, choice of settings and test, with the last changing fastest. Every setting
/// that has a default is pinned. Throws when that leaves no cell.
std::vector<Cell> cells_of(const Matrix& matrix, std::span<const Both<std::size_t>> pairs);

/// For each pair of arms, a cell for each benchmark.
std::vector<Cell> cells_of(std::span<const std::string> benchmarks, std::span<const Both<std::size_t>> pairs);

} // namespace fuselab::bench
