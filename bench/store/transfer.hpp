// Runs on the move: as bytes between machines, and from one database into another. Both go through the
// schema, so whatever is stored travels, and an older or newer sender is met as its database would be.
#pragma once

#include "bench/store/store.hpp"

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench {

std::string pack(Run run);

/// Throws bad input for anything but a packed run.
Run unpack(std::string_view bytes);

enum class Merged {
    added,
    updated,  // the source had gone on with it
    present,  // the source has nothing more
    diverged, // both went on with it, each with blocks of its own; it is left as it is
    running,  // the source has more, but a process is at work on it here; it is left as it is
};

constexpr std::array<std::string_view, 5> names_of(Merged) {
    return {"added", "updated", "present", "diverged", "running"};
}

struct MergedRun {
    std::int64_t source_id = 0;
    std::int64_t id = 0;
    Merged outcome = Merged::added;
};

struct MergeChoice {
    std::set<std::int64_t> runs;                      // of the source; none means all
    std::function<Run(Run)> change = std::identity(); // made to each on its way
};

/// A temporary copy, brought up to date there: the file is never changed, or made.
Store read_store(const std::filesystem::path& file);

/// The file itself, or such a copy when it is of an older version and cannot be written to.
Store store_to_read(const std::filesystem::path& file);

/// A run is known by its uid, whatever its number. A source with a damaged run adds nothing. Runs are written
/// a few at a time, so that memory stays flat and other writers get their turn; each arrives whole or not at
/// all.
std::vector<MergedRun> merge(Store& target, Store& source, const MergeChoice& choice = {});

} // namespace fuselab::bench
