#include "bench/config/profile_files.hpp"

#include "bench/config/profile.hpp"
#include "bench/core/cell.hpp"
#include "bench/system/files.hpp"
#include "bench/system/support_files.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

constexpr const char* shipped_folder = "share/fuselab/profiles";

std::string file_of_profile(const std::string& typed) {
    if (lower_case(typed).ends_with(".gguf") || is_synthetic(typed)) {
        throw Error(ErrorKind::bad_input, fmt::format("'{}' is a model, not a profile", typed),
                    "put -m before it");
    }
    if (typed.ends_with("llama-bench") || typed.ends_with("llama-batched-bench")) {
        throw Error(ErrorKind::bad_input, fmt::format("'{}' is a program, not a profile", typed),
                    "keep its flags, and name its build in its place, as in --patch dir:build");
    }
    if (typed.find_first_of("./") != std::string::npos) {
        return typed;
    }
    if (const auto shipped = find_support_file(fmt::format("{}/{}.toml", shipped_folder, typed))) {
        return *shipped;
    }
    if (std::error_code absent; !std::filesystem::exists(typed, absent)) {
        throw unknown_name("profile", typed, shipped_profiles());
    }
    return typed;
}

} // namespace

std::vector<Assignment> read_profile(const std::string& typed, std::span<const Option> options) {
    constexpr std::size_t limit_bytes = 1U << 20U;
    const std::string file = file_of_profile(typed);
    return parse_profile(read_file(file, limit_bytes), file, options);
}

std::vector<std::string> shipped_profiles() {
    std::vector<std::string> names;
    if (const auto folder = find_support_file(shipped_folder)) {
        for (const std::filesystem::path& file : std::filesystem::directory_iterator(*folder)) {
            names.push_back(file.stem());
        }
    }
    std::ranges::sort(names);
    return names;
}

} // namespace fuselab::bench
