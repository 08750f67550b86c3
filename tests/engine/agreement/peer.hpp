// conda-forge's llama.cpp, as the peer that the engine must agree with.
#pragma once

#include "bench/arms/drivers/session.hpp"
#include "bench/arms/llama_build.hpp"
#include "engine/runtime/session.hpp"
#include "tests/engine/agreement/distances.hpp"
#include "tests/engine/support/scratch_folder.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

namespace fuselab::engine {

using Floats = std::vector<float>;

/// The CPU, or the device that FUSELAB_TEST_DEVICE names.
Hardware test_hardware();

/// A row for each token: the prompt's from one batch, then the decode steps'.
Floats engine_logits(const std::filesystem::path& model, const std::vector<Token>& tokens,
                     DataType cache = DataType::f16);

class WithLlamaCpp : public ::testing::Test {
protected:
    /// Skips where it is not installed.
    void SetUp() override;

    [[nodiscard]] static std::filesystem::path test_data();

    void run_tool(const std::string& name, std::vector<std::string> arguments) const;

    /// A new file, from llama-quantize.
    [[nodiscard]] std::filesystem::path requantized(const std::filesystem::path& model,
                                                    const std::string& type) const;

    [[nodiscard]] std::unique_ptr<bench::Session> load(const std::filesystem::path& model,
                                                       DataType cache = DataType::f16) const;

    /// As engine_logits, unless `batch` is given: then all the tokens go in that many at a time.
    [[nodiscard]] Floats peer_logits(bench::Session& peer, const std::vector<Token>& tokens,
                                     std::optional<int> batch = {}) const;

    ScratchFolder folder;

private:
    bench::LlamaBuild build_;
};

} // namespace fuselab::engine
