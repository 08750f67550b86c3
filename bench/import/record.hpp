// A record is one row of named values, whatever syntax held it. Scanners find records; readers give them
// meaning.
#pragma once

#include "bench/import/number.hpp"

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench::imported {

enum class Syntax { markdown, csv, columns, json, jsonl, sql };

/// What a set of column names describes.
enum class Subject {
    llama_bench,
    side_by_side, // compare-llama-bench.py's table of two builds
    batched_bench,
    sweep_bench,
    google_benchmark,
    nsys_kernels,
    unitrace_kernels,
    rocprof_kernels,
    ncu_launches,
    api_calls
};

struct Field {
    Field(std::string_view written_name, std::string_view written_value);

    std::string name;
    std::string key;   // see key_of()
    std::string value; // the numbers of an array are joined by spaces
};

/// The field that holds the cells of a row whose header is missing.
inline constexpr std::string_view unnamed_columns = "unnamed_columns";

struct Record {
    int line = 0;
    std::vector<Field> fields;
    DecimalMark mark = DecimalMark::point;

    /// The first of these keys that the record has, or null.
    [[nodiscard]] const Field* find(std::initializer_list<std::string_view> keys) const;

    /// These three give nothing for a field that is absent or blank, and throw Error for one of another type.
    [[nodiscard]] std::string text(std::initializer_list<std::string_view> keys) const;
    [[nodiscard]] std::optional<double> number(std::initializer_list<std::string_view> keys) const;
    [[nodiscard]] std::optional<std::int64_t> count(std::initializer_list<std::string_view> keys) const;
};

/// The records under one header, or in one JSON array.
struct Table {
    int line = 0;
    Syntax syntax = Syntax::csv;
    Subject subject = Subject::llama_bench;
    std::vector<Record> records;
};

struct Scan {
    std::vector<Table> tables;
    std::vector<int> other_tables; // the lines of headers that name nothing known
    std::vector<std::string> warnings;
    bool damaged = false; // a record was left out for a reason other than the end of the output
    std::size_t rows = 0;
    std::size_t values = 0;

    /// Notes a row, kept or left out, before its record is made. Throws Error past the limits.
    void count_row(std::size_t columns);
};

/// Throws Error for a table's header that is past the limits.
void require_bearable_columns(std::span<const std::string> names);

/// A name's letters, digits and '%' in lower case: "Total Time (ns)" and "total_time_ns" are one column.
std::string key_of(std::string_view name);

/// "t/s". Without the slash it is the tensor split.
bool is_rate(const Field& field);

/// "t/s master"
bool is_rate_of_a_build(const Field& field);

std::optional<Subject> subject_of(const Record& record);

/// "llama-bench-md", "nsys-kern-sum-csv", ...
std::string kind_of(const Table& table);

/// "line 12: text"
std::string at_line(int line, std::string_view text);

/// Tables with a header line: markdown, CSV with any usual separator, and columns aligned by spaces.
void scan_tables(std::span<const std::string_view> lines, Scan& scan);

/// Flat JSON objects, in an array or one to a line, even where the document around them is broken.
void scan_json(std::string_view text, Scan& scan);

/// INSERT statements.
void scan_sql(std::string_view text, Scan& scan);

} // namespace fuselab::bench::imported
