// The other programs of an arm's build, such as llama-server and test-backend-ops.
#pragma once

#include "bench/core/arm.hpp"
#include "bench/system/command.hpp"

#include <filesystem>
#include <optional>

namespace fuselab::bench {

/// Empty when the arm has no build folder, or that program was not built.
inline std::optional<std::filesystem::path> program_of(const Arm& arm, const std::string& name) {
    if (arm.folder.empty()) {
        return std::nullopt;
    }
    const std::filesystem::path folder = std::filesystem::absolute(arm.folder);
    const std::optional<std::filesystem::path> in_bin = find_program(folder / "bin" / name);
    return in_bin ? in_bin : find_program(folder / name);
}

} // namespace fuselab::bench
