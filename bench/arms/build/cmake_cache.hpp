// Reads a build folder's CMakeCache.txt.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace fuselab::bench::builder {

struct CMakeVariable {
    std::string type; // "BOOL", "FILEPATH", "INTERNAL", ...; empty when it has none
    std::string value;
};

using CMakeVariables = std::map<std::string, CMakeVariable>;

CMakeVariables read_cmake_cache(const std::filesystem::path& build_folder);

/// Adds "NAME=VALUE" or "NAME:TYPE=VALUE". False when the text is neither.
bool add_definition(CMakeVariables& variables, std::string_view text);

/// Empty when there is no such variable.
std::string value_of(const CMakeVariables& variables, const std::string& name);

} // namespace fuselab::bench::builder
