// Takes one tree through the stage: check out, configure, compile, and save the finished arm.
#pragma once

#include "bench/arms/build/configuration.hpp"
#include "bench/arms/build/snapshot.hpp"

namespace fuselab::bench::builder {

struct Compilation {
    std::string title; // "the patch (git:my-fusion)"
    std::string tree;
    std::filesystem::path log;
    std::filesystem::path folder; // where the finished arm goes
    std::optional<double> limit_seconds;
};

/// The failure names the arm, its first error and the log. A full disk or a lack of memory is nobody's
/// failure, and throws Error.
Outcome<Manifest> compile(Stage& stage, const Compilation& job, const Configuration& configuration,
                          const BuildOptions& options, const Progress& progress);

} // namespace fuselab::bench::builder
