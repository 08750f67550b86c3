// A finished arm in the cache: a copy of the stage's source and of what was built from it, and a manifest.
#pragma once

#include "bench/arms/build/code_model.hpp"
#include "bench/arms/build/stage.hpp"

namespace fuselab::bench::builder {

struct Manifest {
    Family family = Family::other;
    std::string program; // from the arm's folder; empty when the family has its own
    std::string compilers;
    std::string project;
    std::string build_type;
    std::vector<std::string> compiled;
    std::size_t objects = 0; // in the stage, compiled now or before
    std::vector<std::string> unused_variables;
};

/// Copies the stage to `folder`, which appears whole or not at all. Of the files that targets make, only
/// `artifacts` are copied: any other may be left from another arm.
void save_snapshot(const Stage& stage, const std::set<std::string>& artifacts, const Manifest& manifest,
                   const std::filesystem::path& log, const std::filesystem::path& folder);

/// Empty unless the folder holds a finished arm, with every file that was built at its recorded size.
std::optional<Manifest> load_snapshot(const std::filesystem::path& folder);

} // namespace fuselab::bench::builder
