#include "bench/arms/llama_build.hpp"

#include "bench/arms/build/cmake_cache.hpp"
#include "bench/system/files.hpp"

#include <fmt/core.h>

namespace fuselab::bench {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored);
}

/// The likeliest first. A build that was moved together with its source belongs to that copy.
std::vector<fs::path> possible_sources(const fs::path& build) {
    std::vector<fs::path> sources;
    const auto cache =
        is_file(build / "CMakeCache.txt") ? builder::read_cmake_cache(build) : builder::CMakeVariables();
    const fs::path configured_in = builder::value_of(cache, "CMAKE_CACHEFILE_DIR");
    for (const char* entry : {"llama.cpp_SOURCE_DIR", "CMAKE_HOME_DIRECTORY"}) {
        if (const fs::path source = builder::value_of(cache, entry); !source.empty()) {
            sources.push_back((build / source.lexically_relative(configured_in)).lexically_normal());
            sources.push_back(source);
        }
    }
    sources.push_back(build.parent_path());
    return sources;
}

std::vector<fs::path> header_folders(const fs::path& root, const fs::path& bounds) {
    if (is_file(root / "include/llama.h") && is_file(root / "include/ggml.h")) {
        return {root / "include"};
    }
    for (const fs::path& named : possible_sources(root)) {
        const fs::path source = named.lexically_normal();
        if ((bounds.empty() || is_inside(source, bounds)) && is_file(source / "include/llama.h") &&
            is_file(source / "ggml/include/ggml.h")) {
            return {source / "include", source / "ggml/include"};
        }
    }
    return {};
}

} // namespace

std::optional<fs::path> LlamaBuild::program(const std::string& name) const {
    for (const fs::path& path : {root / "bin" / name, root / name}) {
        if (is_file(path)) {
            return path;
        }
    }
    return std::nullopt;
}

std::optional<std::string> LlamaBuild::stale_headers() const {
    const bool from_checkout = headers.size() > 1;
    if (!from_checkout || libraries.empty() ||
        fs::last_write_time(headers.front() / "llama.h") <= fs::last_write_time(libraries / "libllama.so")) {
        return std::nullopt;
    }
    return fmt::format("{} is newer than the build in {}; if its structs have changed, build that again",
                       (headers.front() / "llama.h").string(), root.string());
}

std::optional<LlamaBuild> find_llama_build(const fs::path& folder, const fs::path& bounds) {
    std::error_code missing;
    LlamaBuild build{.root = fs::canonical(folder, missing)};
    if (missing) {
        return std::nullopt;
    }
    if (build.root.filename() == "bin") {
        build.root = build.root.parent_path();
    }
    for (const fs::path& place : {build.root / "bin", build.root / "lib", build.root / "lib64", build.root}) {
        if (build.libraries.empty() && is_file(place / "libllama.so")) {
            build.libraries = place;
        }
    }
    if (build.libraries.empty() && !build.program("llama-bench")) {
        return std::nullopt;
    }
    build.headers = header_folders(build.root, bounds);
    return build;
}

} // namespace fuselab::bench
