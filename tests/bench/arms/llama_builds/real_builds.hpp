// Runs the real program on conda-forge's llama.cpp builds, which are nearly a year apart.
#pragma once

#include "tests/bench/cli/fuselab_program.hpp"

namespace fuselab::bench {

class OnRealBuilds : public FuselabProgram {
protected:
    void SetUp() override {
        const std::filesystem::path data = environment_value("FUSELAB_TEST_DATA").value_or("");
        older = data / "llama-5649";
        newer = data / "llama-9222";
        if (data.empty() || !std::filesystem::exists(older) || !std::filesystem::exists(newer)) {
            GTEST_SKIP()
                << "llama.cpp 5649 and 9222 are not in FUSELAB_TEST_DATA; scripts/test --all installs them";
        }
        cache = program_folder() / "../llama-builds-cache"; // so that each worker is compiled once
    }

    std::string older;
    std::string newer;
};

} // namespace fuselab::bench
