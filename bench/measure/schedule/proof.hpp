// Proof that a run compares what it is meant to: the files that each arm really loaded, and where it really
// ran.
#pragma once

#include "bench/core/run.hpp"

#include <filesystem>
#include <set>

namespace fuselab::bench {

/// Records the SHA-256 of the arm's program, of a script that it is given, and of these libraries.
void add_fingerprints(Arm& arm, std::set<std::filesystem::path> libraries);

/// By an arm's reply to `load`. Both are false when it does not say.
bool ran_on_gpu(const Properties& loaded);
bool ran_on_cpu(const Properties& loaded);

/// Throws bad input when the embedded engine has refused the cell's model or settings as such.
void require_good_input(const Run& run, const Cell& cell);

/// Throws bad input when two builds share a library that each should have its own of, or when a GPU cell ran
/// on the CPU.
void require_sound(const Run& run, const Cell& cell);

} // namespace fuselab::bench
