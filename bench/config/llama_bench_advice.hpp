// What to write in place of the flags of llama-bench that `run` does not have.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace fuselab::bench {

/// Empty for a flag that is not llama-bench's.
std::optional<std::string> llama_bench_advice(std::string_view flag);

} // namespace fuselab::bench
