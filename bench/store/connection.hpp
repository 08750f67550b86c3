// Opens SQLite files so that no reader costs a run. On a local disk a write-ahead log lets readers and a
// writer work at once. That log needs shared memory, so on any other file system a rollback journal is kept,
// and a writer waits for the readers, however long they take.
#pragma once

#include <filesystem>
#include <memory>

struct sqlite3;

namespace fuselab::bench {

using Connection = std::unique_ptr<sqlite3, int (*)(sqlite3*)>;

enum class Disk { local, shared };

/// Whatever is not known to be local counts as shared. The file need not exist.
Disk disk_of(const std::filesystem::path& file);

/// Changes nothing in the file. One on a shared disk that has a write-ahead log is held alone, which needs no
/// shared memory. A failure is left for sqlite3_errcode.
Connection connect(const std::filesystem::path& file, Disk disk);

/// By the file's header.
bool has_write_ahead_log(sqlite3* connection);

/// Sleeps a moment for a lock that has been refused so many times, and says so when that goes on. False when
/// a signal has asked the program to end.
bool wait_for_lock(sqlite3* connection, int refusals);

} // namespace fuselab::bench
