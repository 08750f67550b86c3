// The statements are read and never executed: llama-bench does not escape its strings, and a file may hold
// any SQL.
#include "bench/core/limits.hpp"
#include "bench/import/record.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fuselab::bench::imported {
namespace {

/// The first word of each item of the first list in brackets: the columns of a CREATE TABLE or of an INSERT.
std::vector<std::string> column_names(std::string_view statement) {
    const std::size_t open = statement.find('(');
    const std::size_t close = statement.find(')');
    std::vector<std::string> names;
    if (open != std::string_view::npos && close != std::string_view::npos && open < close) {
        const std::string_view list = statement.substr(open + 1, close - open - 1);
        require_at_most(std::ranges::count(list, ',') + 1, ImportLimits::columns, "the table", "columns");
        for (std::string_view item : split(list, ",")) {
            item = trimmed(item);
            std::string name(item.substr(0, item.find_first_of(" \t\n")));
            std::erase_if(name, [](char letter) { return letter == '"' || letter == '`'; });
            names.push_back(std::move(name));
        }
    }
    require_bearable_columns(names);
    return names;
}

void skip_blanks(std::string_view& rest) {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\n"), rest.size()));
}

/// A quote ends a string only before ',' or ')', so that an unescaped apostrophe in a path does no harm.
std::string take_string(std::string_view& rest) {
    std::string value;
    rest.remove_prefix(1);
    while (!rest.empty()) {
        const char letter = rest.front();
        rest.remove_prefix(1);
        if (letter == '\'' && rest.starts_with('\'')) {
            rest.remove_prefix(1);
        } else if (letter == '\'') {
            std::string_view after = rest;
            skip_blanks(after);
            if (after.starts_with(',') || after.starts_with(')')) {
                rest = after;
                break;
            }
        }
        value += letter;
    }
    return value;
}

/// Takes "('a', 1, NULL)" off `rest`. Empty when the text ends first.
std::optional<std::vector<std::string>> take_values(std::string_view& rest) {
    std::vector<std::string> values;
    while (!rest.empty() && rest.front() != ')') {
        require_at_most(values.size() + 1, ImportLimits::columns, "the row", "columns");
        rest.remove_prefix(1);
        skip_blanks(rest);
        if (rest.starts_with('\'')) {
            values.push_back(take_string(rest));
        } else {
            const std::string_view word = rest.substr(0, rest.find_first_of(",)"));
            values.emplace_back(lower_case(trimmed(word)) == "null" ? "" : word);
            rest.remove_prefix(word.size());
        }
    }
    if (rest.empty()) {
        return std::nullopt;
    }
    rest.remove_prefix(1);
    return values;
}

struct Statement {
    int line = 0;
    bool inserts = false;
    std::string_view text; // up to the next statement
};

std::vector<Statement> statements_of(std::string_view text) {
    std::vector<Statement> statements;
    int number = 0;
    for (const std::string_view line : split(text, "\n")) {
        ++number;
        const std::string lower = lower_case(line);
        const std::size_t start = std::min(lower.find("insert into "), lower.find("create table "));
        if (start != std::string_view::npos && !trimmed(line).starts_with("--")) {
            const std::string_view rest = text.substr(line.data() + start - text.data());
            if (!statements.empty()) {
                statements.back().text.remove_suffix(rest.size());
            }
            statements.push_back({number, lower[start] == 'i', rest});
        }
    }
    return statements;
}

void read_insert(const Statement& statement, std::span<const std::string> declared, Table& table,
                 Scan& scan) {
    const std::size_t keyword = lower_case(statement.text).find("values");
    const std::vector<std::string> listed = column_names(statement.text.substr(0, keyword));
    const std::span<const std::string> names = listed.empty() ? declared : listed;
    std::string_view rest = keyword == std::string_view::npos ? "" : statement.text.substr(keyword + 6);
    do {
        rest.remove_prefix(std::min(rest.find('('), rest.size()));
        const std::optional<std::vector<std::string>> values = take_values(rest);
        scan.count_row(values ? values->size() : 0);
        if (!values) {
            scan.warnings.push_back(at_line(statement.line, "the statement is cut off, and is left out"));
            return;
        }
        if (values->size() != names.size()) {
            throw Error(ErrorKind::bad_input, fmt::format("the statement has {} values for {} named columns",
                                                          values->size(), names.size()));
        }
        Record record{statement.line};
        for (std::size_t column = 0; column < names.size(); ++column) {
            record.fields.emplace_back(names[column], (*values)[column]);
        }
        if (subject_of(record) == Subject::llama_bench) {
            table.records.push_back(std::move(record));
        }
        skip_blanks(rest);
    } while (rest.starts_with(','));
}

} // namespace

void scan_sql(std::string_view text, Scan& scan) {
    if (!contains(lower_case(text), "avg_ts")) {
        return;
    }
    std::vector<std::string> declared;
    bool is_open = false;
    for (const Statement& statement : statements_of(text)) {
        if (!statement.inserts || !is_open) {
            scan.tables.push_back({statement.line, Syntax::sql, Subject::llama_bench, {}});
            is_open = true;
        }
        try {
            if (statement.inserts) {
                read_insert(statement, declared, scan.tables.back(), scan);
            } else {
                declared = column_names(statement.text);
            }
        } catch (const Error& error) {
            throw error.within(fmt::format("line {}", statement.line));
        }
    }
}

} // namespace fuselab::bench::imported
