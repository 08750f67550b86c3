// Progress on standard error. A terminal gets one line that is rewritten; a log gets a line for each round.
#pragma once

#include "bench/core/run.hpp"

#include <span>
#include <string>

namespace fuselab::bench {

class Progress {
public:
    Progress();
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress() { erase(); }

    /// Stands until the next line, and only on a terminal.
    void passing(const std::string& line);
    void lasting(const std::string& line);
    /// The intervals of these cells as they narrow.
    void round(const Run& run, std::span<const std::size_t> cells);

private:
    void erase();

    bool is_terminal_;
    bool has_passing_line_ = false;
};

/// A line on standard error.
void warn(const std::string& message);

} // namespace fuselab::bench
