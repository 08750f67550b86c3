// SQLite with handles that close themselves and errors that name the file. Values are always bound, never
// pasted.
#pragma once

#include "bench/store/connection.hpp"
#include "engine/base/error.hpp"

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

struct sqlite3_stmt;

namespace fuselab::bench {

/// A value for a "?". Text is not copied, so it must live until the statement has run.
struct Parameter {
    // NOLINTBEGIN(google-explicit-constructor): parameters are written as a list of plain values
    Parameter(std::integral auto number) : value(static_cast<std::int64_t>(number)) {}
    Parameter(double number) : value(number) {}
    Parameter(std::string_view text) : value(text) {}
    Parameter(const std::string& text) : value(std::string_view(text)) {}
    template <class T>
    Parameter(const std::optional<T>& maybe) {
        if (maybe) {
            value = Parameter(*maybe).value;
        }
    }
    // NOLINTEND(google-explicit-constructor)

    std::variant<std::monostate, std::int64_t, double, std::string_view> value;
};

using Parameters = std::initializer_list<Parameter>;

/// A row of a result, read from left to right. NULL reads as 0 or as empty text.
class Row {
public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

    std::int64_t integer();
    double real();
    std::string text();
    std::optional<std::int64_t> maybe_integer();
    std::optional<double> maybe_real();

private:
    [[nodiscard]] bool next_is_null() const;

    sqlite3_stmt* statement_;
    int column_ = 0;
};

class Database {
public:
    /// Makes the file if there is none. Every call waits for other processes, until a signal ends the
    /// program.
    explicit Database(const std::filesystem::path& file) : Database(file, disk_of(file)) {}
    Database(std::filesystem::path file, Disk disk);
    /// In memory, from the bytes of a database or from none. Errors call it `name`.
    static Database in_memory(const std::string& name, std::string_view image = {});

    /// The bytes of one that is in memory.
    std::string image();
    /// As of one moment, in a temporary file that goes with the copy.
    Database copy();

    /// Takes up a write-ahead log, if its disk allows one.
    void prefer_write_ahead_log();
    /// Gives up the log of a file that was made elsewhere, if this disk allows none.
    void suit_journal_to_disk();

    [[nodiscard]] const std::filesystem::path& file() const { return file_; }
    [[nodiscard]] bool is_writable() const;

    /// Several statements with no parameters.
    void script(const std::string& sql);
    void execute(std::string_view sql, Parameters parameters = {});
    void for_each(std::string_view sql, Parameters parameters, const std::function<void(Row&)>& take);
    /// The first column of the first row, unless it is NULL.
    std::optional<std::int64_t> integer(std::string_view sql, Parameters parameters = {});

    /// The instructions that SQLite has run for the last three, which measure their work without a clock.
    [[nodiscard]] std::int64_t steps() const { return steps_; }

    enum class Access { read, write };
    /// All of `work`, or none of it when it throws. Inside another transaction it is part of that one.
    /// Before the first that writes, the whole file is read, and refused if it is damaged.
    void transaction(Access access, const std::function<void()>& work);

private:
    using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

    void require_sound();
    [[nodiscard]] Error damage() const;
    void check(int status) const;

    std::filesystem::path file_;
    Disk disk_;
    Connection connection_;
    std::map<std::string, Statement, std::less<>> idle_statements_; // by their text
    std::int64_t steps_ = 0;
    bool is_known_sound_ = false;
};

} // namespace fuselab::bench
