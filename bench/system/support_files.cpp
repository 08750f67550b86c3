#include "bench/system/support_files.hpp"

#include "bench/system/folders.hpp"
#include "engine/base/error.hpp"

namespace fuselab::bench {

std::optional<std::filesystem::path> find_support_file(const std::filesystem::path& relative) {
    const std::filesystem::path path = program_folder().parent_path() / relative;
    return std::filesystem::exists(path) ? std::optional(path) : std::nullopt;
}

std::filesystem::path support_file(const std::filesystem::path& relative) {
    if (const auto found = find_support_file(relative)) {
        return *found;
    }
    throw Error(ErrorKind::system, relative.string() + " is missing beside " + program_folder().string(),
                "build or install fuselab again");
}

} // namespace fuselab::bench
