// Runs in SQLite. Every call is one transaction, so a run that is killed keeps each block that it finished.
#pragma once

#include "bench/core/run.hpp"
#include "bench/store/database.hpp"

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

namespace fuselab::bench {

class Store {
public:
    /// Makes the file and its folder if need be.
    explicit Store(const std::filesystem::path& file);
    explicit Store(Database database);

    /// Writes the run, and those of its blocks that are not there yet. A new run is given its id.
    void save(Run& run);
    /// The same for a stored run of which only these cells, with their arms and checks, can have changed.
    void save_cells(const Run& run, std::span<const std::size_t> cells);
    /// Writes the cell's last block, and what it makes of the cell and the run.
    void add_block(const Run& run, const Cell& cell);
    void discard(const Run& run);

    /// The last run when no id is given. Throws when there is no such run.
    [[nodiscard]] Run load(std::optional<std::int64_t> id);

    /// For queries over many runs.
    Database& database() { return database_; }

private:
    Database database_;
};

} // namespace fuselab::bench
