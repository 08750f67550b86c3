#include "bench/store/database.hpp"

#include "bench/system/interrupt.hpp"
#include "engine/base/overloaded.hpp"

#include <fmt/core.h>
#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

int bind(sqlite3_stmt* statement, int place, const Parameter& parameter) {
    return std::visit(
        Overloaded{[&](std::monostate) { return sqlite3_bind_null(statement, place); },
                   [&](std::int64_t number) { return sqlite3_bind_int64(statement, place, number); },
                   [&](double number) { return sqlite3_bind_double(statement, place, number); },
                   [&](std::string_view text) {
                       return sqlite3_bind_text64(statement, place, text.empty() ? "" : text.data(),
                                                  text.size(), SQLITE_STATIC, SQLITE_UTF8);
                   }},
        parameter.value);
}

} // namespace

std::int64_t Row::integer() {
    return sqlite3_column_int64(statement_, column_++);
}

double Row::real() {
    return sqlite3_column_double(statement_, column_++);
}

std::string Row::text() {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column_));
    const auto size = static_cast<std::size_t>(sqlite3_column_bytes(statement_, column_++));
    return size == 0 ? std::string() : std::string(bytes, size);
}

std::optional<std::int64_t> Row::maybe_integer() {
    const bool is_null = next_is_null();
    const std::int64_t number = integer();
    return is_null ? std::nullopt : std::optional(number);
}

std::optional<double> Row::maybe_real() {
    const bool is_null = next_is_null();
    const double number = real();
    return is_null ? std::nullopt : std::optional(number);
}

bool Row::next_is_null() const {
    return sqlite3_column_type(statement_, column_) == SQLITE_NULL;
}

Database::Database(std::filesystem::path file, Disk disk)
    : file_(std::move(file)), disk_(disk), connection_(connect(file_, disk)) {
    check(sqlite3_errcode(connection_.get()));
    sqlite3_busy_handler(
        connection_.get(),
        [](void* connection, int refusals) {
            return wait_for_lock(static_cast<sqlite3*>(connection), refusals) ? 1 : 0;
        },
        connection_.get());
    // Each commit goes on from the log into the file, unless a reader is in the way, so the file alone is
    // whole.
    script("PRAGMA foreign_keys = ON; PRAGMA wal_autocheckpoint = 1");
}

Database Database::in_memory(const std::string& name, std::string_view image) {
    Database database(":memory:", Disk::shared);
    database.file_ = name;
    if (!image.empty()) {
        auto* copy = static_cast<unsigned char*>(sqlite3_malloc64(image.size()));
        if (copy == nullptr) {
            throw Error(ErrorKind::out_of_memory, name + " does not fit in memory");
        }
        std::ranges::copy(image, copy);
        database.check(sqlite3_deserialize(database.connection_.get(), "main", copy, std::ssize(image),
                                           std::ssize(image),
                                           SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE));
    }
    return database;
}

std::string Database::image() {
    std::string bytes;
    transaction(Access::read, [&] {
        if (integer("SELECT count(*) FROM sqlite_master") == 0) {
            return;
        }
        sqlite3_int64 size = 0;
        const std::unique_ptr<unsigned char, void (*)(void*)> copy(
            sqlite3_serialize(connection_.get(), "main", &size, 0), sqlite3_free);
        if (!copy) {
            throw Error(ErrorKind::out_of_memory, file_.string() + " does not fit in memory");
        }
        bytes.assign(copy.get(), copy.get() + size);
    });
    return bytes;
}

Database Database::copy() {
    Database copy("", Disk::shared);
    copy.file_ = file_;
    transaction(Access::read, [&] {
        script("PRAGMA schema_version"); // names the fault of a file that is no database
        sqlite3_backup* backup =
            sqlite3_backup_init(copy.connection_.get(), "main", connection_.get(), "main");
        sqlite3_backup_step(backup, -1);
        if (sqlite3_backup_finish(backup) != SQLITE_OK) {
            throw Error(ErrorKind::system,
                        fmt::format("cannot make a temporary copy of {}: {}", file_.string(),
                                    sqlite3_errmsg(copy.connection_.get())),
                        "set TMPDIR to a folder with room for it");
        }
    });
    return copy;
}

bool Database::is_writable() const {
    return sqlite3_db_readonly(connection_.get(), "main") == 0 &&
           eaccess(absolute(file_).parent_path().c_str(), W_OK) == 0;
}

void Database::prefer_write_ahead_log() {
    if (disk_ != Disk::local) {
        return;
    }
    require_sound();
    // SQLite refuses at once when another process is doing the same.
    int status = SQLITE_OK;
    int refusals = 0;
    do {
        status = sqlite3_exec(connection_.get(), "PRAGMA journal_mode = WAL", nullptr, nullptr, nullptr);
    } while (status == SQLITE_BUSY && !was_signalled() && wait_for_lock(connection_.get(), refusals++));
    check(status);
}

void Database::suit_journal_to_disk() {
    if (disk_ == Disk::shared && has_write_ahead_log(connection_.get()) && is_writable()) {
        require_sound();
        // The lock goes with the next read.
        script("PRAGMA journal_mode = DELETE; PRAGMA locking_mode = NORMAL; PRAGMA schema_version");
    }
}

void Database::script(const std::string& sql) {
    check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::execute(std::string_view sql, Parameters parameters) {
    for_each(sql, parameters, [](Row&) {});
}

void Database::for_each(std::string_view sql, Parameters parameters, const std::function<void(Row&)>& take) {
    // It is taken out while it runs, since `take` may ask for the same text again.
    const auto idle = idle_statements_.find(sql);
    Statement statement(idle == idle_statements_.end() ? nullptr : idle->second.release(), sqlite3_finalize);
    if (!statement) {
        sqlite3_stmt* prepared = nullptr;
        check(sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &prepared,
                                 nullptr));
        statement.reset(prepared);
    }
    for (int place = 1; const Parameter& parameter : parameters) {
        check(bind(statement.get(), place++, parameter));
    }
    int status = SQLITE_ROW;
    while ((status = sqlite3_step(statement.get())) == SQLITE_ROW) {
        Row row(statement.get());
        take(row);
    }
    check(status);
    steps_ += sqlite3_stmt_status(statement.get(), SQLITE_STMTSTATUS_VM_STEP, 1);
    sqlite3_reset(statement.get());
    sqlite3_clear_bindings(statement.get());
    if (idle == idle_statements_.end()) {
        idle_statements_.emplace(sql, std::move(statement));
    } else {
        idle->second = std::move(statement);
    }
}

std::optional<std::int64_t> Database::integer(std::string_view sql, Parameters parameters) {
    std::optional<std::int64_t> result;
    for_each(sql, parameters, [&](Row& row) { result = result ? result : row.maybe_integer(); });
    return result;
}

void Database::transaction(Access access, const std::function<void()>& work) {
    if (sqlite3_get_autocommit(connection_.get()) == 0) {
        work();
        return;
    }
    if (access == Access::write) {
        require_sound();
    }
    // A writer locks at once: two that both began as readers could only fail, not wait.
    script(access == Access::write ? "BEGIN IMMEDIATE" : "BEGIN");
    try {
        work();
        script("COMMIT");
    } catch (...) {
        sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
        throw;
    }
}

/// SQLite notices damage only in the pages that it visits, and would write new runs beside it.
void Database::require_sound() {
    if (!is_known_sound_) {
        for_each("PRAGMA quick_check(1)", {}, [&](Row& row) { is_known_sound_ = row.text() == "ok"; });
    }
    if (!is_known_sound_) {
        throw damage();
    }
}

Error Database::damage() const {
    return {ErrorKind::bad_input, fmt::format("database {} is damaged", file_.string()),
            "choose another with --db; sqlite3's .recover can save what is left"};
}

void Database::check(int status) const {
    if (status == SQLITE_OK || status == SQLITE_DONE) {
        return;
    }
    if (status == SQLITE_CORRUPT) {
        throw damage();
    }
    if (status == SQLITE_BUSY && was_signalled()) {
        throw Interrupted{};
    }
    const std::string cause =
        fmt::format("database {}: {}", file_.string(), sqlite3_errmsg(connection_.get()));
    if (status == SQLITE_NOTADB || status == SQLITE_CANTOPEN || status == SQLITE_READONLY) {
        throw Error(ErrorKind::bad_input, cause, "choose another with --db");
    }
    throw Error(status == SQLITE_NOMEM ? ErrorKind::out_of_memory : ErrorKind::system, cause);
}

} // namespace fuselab::bench
