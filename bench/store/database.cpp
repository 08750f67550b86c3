#include "bench/store/database.hpp"

#include "engine/base/overloaded.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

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

Database::Database(std::filesystem::path file) : file_(std::move(file)), connection_(nullptr, sqlite3_close) {
    sqlite3* connection = nullptr;
    const int status = sqlite3_open(file_.c_str(), &connection);
    connection_.reset(connection);
    check(status);
    constexpr int patience_milliseconds = 60'000;
    sqlite3_busy_timeout(connection, patience_milliseconds);
    script("PRAGMA foreign_keys = ON");
}

Database Database::in_memory(const std::string& name, std::string_view image) {
    Database database(":memory:");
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

void Database::script(const std::string& sql) {
    check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::execute(std::string_view sql, Parameters parameters) {
    for_each(sql, parameters, [](Row&) {});
}

void Database::for_each(std::string_view sql, Parameters parameters, const std::function<void(Row&)>& take) {
    sqlite3_stmt* statement = nullptr;
    check(
        sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &statement, nullptr));
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
    for (int place = 1; const Parameter& parameter : parameters) {
        check(bind(statement, place++, parameter));
    }
    int status = SQLITE_ROW;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        Row row(statement);
        take(row);
    }
    check(status);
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
    if (access == Access::write && !is_known_sound_) {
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
    for_each("PRAGMA quick_check(1)", {}, [&](Row& row) { is_known_sound_ = row.text() == "ok"; });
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
    const std::string cause =
        fmt::format("database {}: {}", file_.string(), sqlite3_errmsg(connection_.get()));
    if (status == SQLITE_NOTADB || status == SQLITE_CANTOPEN || status == SQLITE_READONLY) {
        throw Error(ErrorKind::bad_input, cause, "choose another with --db");
    }
    throw Error(ErrorKind::system, cause);
}

} // namespace fuselab::bench
