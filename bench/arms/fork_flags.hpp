// Takes the arguments that a user gave for a build's llama-bench to its worker, so that they cost neither the
// checks nor the census. That llama-bench parses them, and the worker starts from the parameters that it
// would have handed to the library.
#pragma once

#include "bench/arms/llama_worker.hpp"
#include "bench/core/arm.hpp"

#include <set>
#include <span>

namespace fuselab::bench {

struct ForkFlags {
    std::filesystem::path parameters; // a file for the worker
    std::set<std::string> given;      // the flags, without their values
    std::set<std::string> carried;    // those that change the parameters; any other may act elsewhere
};

/// A failure says why only llama-bench itself can honour these arguments.
Outcome<ForkFlags> read_fork_flags(const Arm& arm, const LlamaBuild& build,
                                   std::span<const std::string> arguments, const WorkerToolchain& toolchain);

} // namespace fuselab::bench
