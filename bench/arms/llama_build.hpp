// Where a llama.cpp build folder or install prefix keeps its libraries, programs and headers.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench {

struct LlamaBuild {
    std::filesystem::path root;
    std::filesystem::path libraries;            // holds libllama.so; empty for a static build
    std::vector<std::filesystem::path> headers; // of llama and ggml; empty when the source is gone

    /// "llama-bench", "llama-server", "test-backend-ops": those that were built.
    [[nodiscard]] std::optional<std::filesystem::path> program(const std::string& name) const;

    /// A warning when the checkout's llama.h is newer than the library, as after a switch of branch.
    [[nodiscard]] std::optional<std::string> stale_headers() const;
};

/// Takes the build's bin/ too. Empty when the folder has neither libllama.so nor llama-bench.
/// Where `bounds` is given, the build is not believed when it places its source outside that folder.
std::optional<LlamaBuild> find_llama_build(const std::filesystem::path& folder,
                                           const std::filesystem::path& bounds = {});

} // namespace fuselab::bench
