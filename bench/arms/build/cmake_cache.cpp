#include "bench/arms/build/cmake_cache.hpp"

#include "bench/system/files.hpp"
#include "engine/base/strings.hpp"

namespace fuselab::bench::builder {

CMakeVariables read_cmake_cache(const std::filesystem::path& build_folder) {
    const std::string text = read_file(build_folder / "CMakeCache.txt");
    CMakeVariables variables;
    for (std::string_view line : split(text, "\n")) {
        line = trimmed(line);
        if (!line.starts_with('#') && !line.starts_with("//")) {
            add_definition(variables, line);
        }
    }
    return variables;
}

bool add_definition(CMakeVariables& variables, std::string_view text) {
    // CMake puts a name that holds a colon in double quotes, and a value that ends in a space in single ones.
    const std::size_t quoted = text.starts_with('"') ? 1 : 0;
    const std::size_t name_end = quoted > 0 ? text.find('"', 1) : text.find_first_of(":=");
    const std::size_t equals = text.find('=', name_end);
    if (name_end == 0 || equals == std::string_view::npos) {
        return false;
    }
    std::string_view type = text.substr(name_end + quoted, equals - name_end - quoted);
    type.remove_prefix(type.empty() ? 0 : 1);
    std::string_view value = text.substr(equals + 1);
    if (value.size() >= 2 && value.starts_with('\'') && value.ends_with('\'')) {
        value = value.substr(1, value.size() - 2);
    }
    variables[std::string(text.substr(quoted, name_end - quoted))] = {
        std::string(type == "UNINITIALIZED" ? "" : type), std::string(value)};
    return true;
}

std::string value_of(const CMakeVariables& variables, const std::string& name) {
    const auto found = variables.find(name);
    return found == variables.end() ? "" : found->second.value;
}

} // namespace fuselab::bench::builder
