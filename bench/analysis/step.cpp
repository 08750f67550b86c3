#include "bench/analysis/step.hpp"

#include <algorithm>

namespace fuselab::bench::analysis {

bool Tensor::is_empty() const {
    return std::ranges::count(sizes, 0) > 0;
}

bool Tensor::is_view() const {
    return op == "VIEW" || op == "RESHAPE" || op == "PERMUTE" || op == "TRANSPOSE" ||
           (op == "NONE" && !is_leaf);
}

} // namespace fuselab::bench::analysis
