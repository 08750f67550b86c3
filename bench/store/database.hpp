// SQLite with handles that close themselves and errors that name the file. Values are always bound, never
// pasted.
#pragma once

#include "engine/base/error.hpp"

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

struct sqlite3;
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
    /// Makes the file if there is none. Waits for other processes that are writing.
    explicit Database(std::filesystem::path file);
    /// In memory, from the bytes of a database or from none. Errors call it `name`.
    static Database in_memory(const std::string& name, std::string_view image = {});

    /// The bytes of its file, as of one moment.
    std::string image();

    [[nodiscard]] const std::filesystem::path& file() const { return file_; }

    /// Several statements with no parameters.
    void script(const std::string& sql);
    void execute(std::string_view sql, Parameters parameters = {});
    void for_each(std::string_view sql, Parameters parameters, const std::function<void(Row&)>& take);
    /// The first column of the first row, unless it is NULL.
    std::optional<std::int64_t> integer(std::string_view sql, Parameters parameters = {});

    enum class Access { read, write };
    /// All of `work`, or none of it when it throws. Inside another transaction it is part of that one.
    /// Before the first that writes, the whole file is read, and refused if it is damaged.
    void transaction(Access access, const std::function<void()>& work);

private:
    void require_sound();
    [[nodiscard]] Error damage() const;
    void check(int status) const;

    std::filesystem::path file_;
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
    bool is_known_sound_ = false;
};

} // namespace fuselab::bench
