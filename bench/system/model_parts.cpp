#include "bench/system/model_parts.hpp"

#include "bench/system/files.hpp"
#include "engine/base/numbers.hpp"

#include <fmt/core.h>

namespace fuselab::bench {

std::vector<std::filesystem::path> model_parts(const std::filesystem::path& file) {
    const std::string name = file;
    if (!matches(name, {"*-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9].gguf"})) {
        return {file};
    }
    const std::size_t of = name.rfind("-of-");
    const std::string stem = name.substr(0, name.rfind('-', of - 1));
    std::vector<std::filesystem::path> parts;
    for (int part = 1; part <= leading_number<int>(name.substr(of + 4)); ++part) {
        parts.emplace_back(fmt::format("{}-{:05}{}", stem, part, name.substr(of)));
    }
    return parts;
}

std::optional<std::uintmax_t> model_file_bytes(const std::filesystem::path& file) {
    std::uintmax_t bytes = 0;
    for (const std::filesystem::path& part : model_parts(file)) {
        std::error_code absent;
        bytes += file_size(part, absent);
        if (absent) {
            return std::nullopt;
        }
    }
    return bytes;
}

} // namespace fuselab::bench
