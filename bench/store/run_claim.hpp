// Says that this process is at work on a run, so that no other resumes it or merges into it meanwhile.
#pragma once

#include "bench/system/descriptor.hpp"

#include <cstdint>
#include <filesystem>
#include <optional>

namespace fuselab::bench {

/// A lock on one byte, the run's number, of a file beside the database. It ends with this, or the process.
class RunClaim {
public:
    /// Throws bad input when another has it.
    RunClaim(const std::filesystem::path& database, std::int64_t run);
    static std::optional<RunClaim> attempt(const std::filesystem::path& database, std::int64_t run);

private:
    explicit RunClaim(const std::filesystem::path& database);
    [[nodiscard]] bool take(std::int64_t run) const;

    Descriptor file_;
};

} // namespace fuselab::bench
