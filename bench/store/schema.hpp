// The tables, as the list of steps that leads to them. docs/database.md describes them.
#pragma once

#include "bench/store/database.hpp"

namespace fuselab::bench {

// These two throw as migrate does, and change nothing.
bool has_tables(Database& database);
bool is_up_to_date(Database& database);

/// Brings an empty or older database up to date. A newer one, or another program's, is refused untouched.
void migrate(Database& database);

} // namespace fuselab::bench
