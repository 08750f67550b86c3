// Pins each arm's text to a git tree, and works out the base where none is given.
#pragma once

#include "bench/arms/build/options.hpp"
#include "bench/arms/build/repository.hpp"

#include <map>
#include <span>

namespace fuselab::bench::builder {

struct Source {
    std::string text;
    std::string commit; // for a worktree or an applied patch, one that exists only in the cache
    std::string tree;   // with the submodules' files
    std::map<std::string, std::string> facts;
};

struct Sources {
    std::optional<Source> base;
    std::vector<std::optional<Source>> patches; // empty for arms that need no build
};

Sources pin_sources(const Repository& repository, const std::optional<std::string>& base,
                    std::span<const std::string> patches, const BuildOptions& options,
                    std::vector<std::string>& warnings);

} // namespace fuselab::bench::builder
