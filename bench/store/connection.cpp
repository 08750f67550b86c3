#include "bench/store/connection.hpp"

#include "bench/system/interrupt.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sqlite3.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <random>
#include <thread>

namespace fuselab::bench {
namespace {

Connection open_connection(const std::string& name, int flags) {
    sqlite3* connection = nullptr;
    sqlite3_open_v2(name.c_str(), &connection, flags, nullptr);
    return {connection, sqlite3_close_v2};
}

std::filesystem::path real_path(const std::filesystem::path& file) {
    std::error_code ignored;
    return weakly_canonical(absolute(file, ignored), ignored);
}

/// SQLite could not make the log's files there, or would make some that the owner cannot write to.
bool is_anothers_and_at_rest(const std::filesystem::path& file) {
    return (eaccess(file.c_str(), W_OK) != 0 || eaccess(file.parent_path().c_str(), W_OK) != 0) &&
           eaccess((file.string() + "-wal").c_str(), F_OK) != 0;
}

Connection open_without_locks(const std::filesystem::path& file) {
    const std::string path = replaced(replaced(replaced(file.string(), "%", "%25"), "?", "%3f"), "#", "%23");
    return open_connection("file://" + path + "?immutable=1", SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
}

/// Two that waited would wait for each other, so each lets go between tries.
Connection open_alone(const std::filesystem::path& file) {
    for (int refusals = 0;; ++refusals) {
        Connection connection = open_connection(file, SQLITE_OPEN_READWRITE);
        if (sqlite3_exec(connection.get(), "PRAGMA locking_mode = EXCLUSIVE; PRAGMA schema_version", nullptr,
                         nullptr, nullptr) != SQLITE_BUSY) {
            return connection;
        }
        connection = open_connection(file, SQLITE_OPEN_READWRITE);
        if (!wait_for_lock(connection.get(), refusals)) {
            throw Interrupted{};
        }
    }
}

} // namespace

Disk disk_of(const std::filesystem::path& file) {
    constexpr std::uint32_t zfs = 0x2FC12FC1;
    constexpr std::uint32_t bcachefs = 0xCA451A4E;
    constexpr auto local_kinds =
        std::to_array<std::uint32_t>({EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
                                      TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC, zfs, bcachefs});
    // Both, since a file may be mounted by itself into a container, and its log would then lie elsewhere.
    const std::filesystem::path real = real_path(file);
    struct statfs folder{};
    struct statfs itself{};
    const bool is_local = statfs(real.parent_path().c_str(), &folder) == 0 &&
                          std::ranges::count(local_kinds, static_cast<std::uint32_t>(folder.f_type)) > 0 &&
                          (statfs(real.c_str(), &itself) != 0 || itself.f_type == folder.f_type);
    return is_local ? Disk::local : Disk::shared;
}

Connection connect(const std::filesystem::path& file, Disk disk) {
    Connection connection = open_connection(file, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    if (has_write_ahead_log(connection.get())) {
        if (is_anothers_and_at_rest(real_path(file))) {
            connection = open_without_locks(real_path(file));
        } else if (disk == Disk::shared) {
            connection = open_alone(file);
        }
    }
    return connection;
}

// Through SQLite's own descriptor: closing another one would drop this process's locks on the file.
bool has_write_ahead_log(sqlite3* connection) {
    constexpr int version_offset = 18;
    sqlite3_file* file = nullptr;
    char version = 0;
    return sqlite3_db_filename(connection, "main") != nullptr &&
           sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file)) ==
               SQLITE_OK &&
           file->pMethods != nullptr &&
           file->pMethods->xRead(file, &version, 1, version_offset) == SQLITE_OK && version == 2;
}

bool wait_for_lock(sqlite3* connection, int refusals) {
    constexpr int usual_refusals = 1000; // some three seconds
    if (refusals == usual_refusals) {
        fmt::print(stderr, "fuselab: waiting for another program to let go of {}\n",
                   sqlite3_db_filename(connection, "main"));
    }
    // Often, to fit between two writes of a merge, and unevenly, so that two who wait fall out of step.
    std::this_thread::sleep_for(std::chrono::milliseconds(1 + std::random_device()() % 5));
    return refusals < usual_refusals || !was_signalled();
}

} // namespace fuselab::bench
