// What a build read outside its own tree: headers, sources, libraries and CMake files. A git tree says
// nothing of them, so a cached arm holds only while they stay as they were.
#pragma once

#include "bench/arms/build/code_model.hpp"

namespace fuselab::bench::builder {

/// Each path with its size and time, as seen through --wrap. The mark of one that is absent is empty.
using Marks = std::map<std::string, std::string>;

struct OutsideInputs {
    Marks files;
    Marks folders; // the compilers' own, where a new package may change what CMake finds

    bool operator==(const OutsideInputs&) const = default;
};

/// Of a build folder that has been built. `own` holds it and its source.
OutsideInputs outside_inputs(const std::filesystem::path& build, const std::filesystem::path& own,
                             const CodeModel& model, const BuildOptions& options);

/// The first path whose mark is another now.
std::optional<std::string> first_changed(const Marks& marks, const BuildOptions& options);

} // namespace fuselab::bench::builder
