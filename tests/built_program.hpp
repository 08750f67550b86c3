// Where tests find the product's programs.
#pragma once

#include "bench/system/folders.hpp"

#include <filesystem>
#include <string_view>

namespace fuselab::bench {

/// One in the build's bin/. The test that asks runs from tests/bin/.
inline std::filesystem::path built_program(std::string_view name) {
    return program_folder() / "../../bin" / name;
}

} // namespace fuselab::bench
