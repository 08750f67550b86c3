// A finished arm in the cache: a copy of the stage's source and of what was built from it, and a manifest.
#pragma once

#include "bench/arms/build/outside_inputs.hpp"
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
    std::string optimisation; // the -O of most of its host code
    bool is_aligned = false;
    std::set<std::string> tools; // those that were asked for, whether or not the project has them
    OutsideInputs outside;
};

/// Copies the stage to `folder`, which appears or is replaced whole or not at all. Of the files that targets
/// make, only `artifacts` are copied: any other may be left from another arm.
void save_snapshot(const Stage& stage, const std::set<std::string>& artifacts, const Manifest& manifest,
                   const std::filesystem::path& log, const std::filesystem::path& folder);

/// What the objects in the stage were made of. Empty when that is not known.
std::optional<OutsideInputs> load_inputs(const Stage& stage);
void save_inputs(const Stage& stage, const OutsideInputs& inputs);

/// Empty unless the folder holds a finished arm, with every file that was built at its recorded size.
std::optional<Manifest> load_snapshot(const std::filesystem::path& folder);

} // namespace fuselab::bench::builder
