#include "bench/import/record.hpp"

#include "bench/core/limits.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fuselab::bench::imported {
namespace {

template <class Parse>
auto typed_value(const Field* field, DecimalMark mark, std::string_view wanted, Parse parse) {
    decltype(parse("", mark)) value;
    if (field != nullptr && !field->value.empty()) {
        value = parse(field->value, mark);
        if (!value) {
            throw Error(ErrorKind::bad_input, fmt::format("{} is '{}', which is not {}", field->name,
                                                          excerpt(field->value), wanted));
        }
    }
    return value;
}

std::string_view name_of(Syntax syntax) {
    switch (syntax) {
    case Syntax::markdown:
    case Syntax::columns:
        return "md";
    case Syntax::csv:
        return "csv";
    case Syntax::json:
        return "json";
    case Syntax::jsonl:
        return "jsonl";
    case Syntax::sql:
        return "sql";
    }
    return {};
}

} // namespace

Field::Field(std::string_view written_name, std::string_view written_value)
    : name(trimmed(written_name)), key(key_of(written_name)), value(trimmed(written_value)) {}

const Field* Record::find(std::initializer_list<std::string_view> keys) const {
    for (const std::string_view key : keys) {
        if (const auto found = std::ranges::find(fields, key, &Field::key); found != fields.end()) {
            return &*found;
        }
    }
    return nullptr;
}

std::string Record::text(std::initializer_list<std::string_view> keys) const {
    const Field* field = find(keys);
    return field == nullptr ? "" : field->value;
}

std::optional<double> Record::number(std::initializer_list<std::string_view> keys) const {
    return typed_value(find(keys), mark, "a number", parse_number);
}

std::optional<std::int64_t> Record::count(std::initializer_list<std::string_view> keys) const {
    return typed_value(find(keys), mark, "a count", parse_count);
}

void Scan::count_row(std::size_t columns) {
    require_at_most(columns, ImportLimits::columns, "the row", "columns");
    require_at_most(++rows, ImportLimits::rows, "the file", "rows");
    require_at_most(values += columns, ImportLimits::values, "the file", "values");
}

void require_bearable_columns(std::span<const std::string> names) {
    require_at_most(names.size(), ImportLimits::columns, "the table", "columns");
    for (const std::string& name : names) {
        require_at_most(name.size(), ImportLimits::column_name_bytes, "a column's name", "bytes");
    }
}

std::string key_of(std::string_view name) {
    std::string key = lower_case(name);
    std::erase_if(key, [](char letter) { return !is_letter(letter) && !is_digit(letter) && letter != '%'; });
    return key;
}

bool is_rate(const Field& field) {
    return field.key == "ts" && contains(field.name, "/");
}

bool is_rate_of_a_build(const Field& field) {
    return lower_case(field.name).starts_with("t/s ");
}

std::optional<Subject> subject_of(const Record& record) {
    const auto has = [&](std::initializer_list<std::string_view> keys) {
        return record.find(keys) != nullptr;
    };
    if (has({"avgts"}) || (has({"test"}) && std::ranges::any_of(record.fields, is_rate))) {
        return Subject::llama_bench;
    }
    if (has({"test"}) && std::ranges::count_if(record.fields, is_rate_of_a_build) == 2) {
        return Subject::side_by_side;
    }
    if (has({"pp"}) && has({"tg"}) && has({"sppts", "speedpp"})) {
        return has({"b", "pl"}) ? Subject::batched_bench : Subject::sweep_bench;
    }
    if (has({"id"}) && has({"kernelname"}) && has({"metricname"}) && has({"metricvalue"})) {
        return Subject::ncu_launches;
    }
    if (has({"name"}) && has({"realtime"}) && has({"timeunit"})) {
        return Subject::google_benchmark;
    }
    if (has({"name"}) && has({"instances"})) {
        return Subject::nsys_kernels;
    }
    if (has({"kernel"}) && has({"calls"}) && has({"timens"})) {
        return Subject::unitrace_kernels;
    }
    if (has({"name"}) && has({"calls"}) && has({"totaldurationns"})) {
        return Subject::rocprof_kernels;
    }
    if ((has({"name"}) && has({"numcalls"})) || (has({"function"}) && has({"calls"}))) {
        return Subject::api_calls;
    }
    return std::nullopt;
}

std::string kind_of(const Table& table) {
    switch (table.subject) {
    case Subject::llama_bench:
        return fmt::format("llama-bench-{}", name_of(table.syntax));
    case Subject::side_by_side:
        return "compare-llama-bench";
    case Subject::batched_bench:
        return fmt::format("llama-batched-bench-{}", name_of(table.syntax));
    case Subject::sweep_bench:
        return fmt::format("llama-sweep-bench-{}", name_of(table.syntax));
    case Subject::ncu_launches:
        return "ncu-csv";
    case Subject::google_benchmark:
        return table.syntax == Syntax::csv ? "google-benchmark-csv" : "google-benchmark-json";
    case Subject::nsys_kernels:
        return table.syntax == Syntax::csv ? "nsys-kern-sum-csv" : "nsys-kern-sum-table";
    case Subject::unitrace_kernels:
        return "unitrace-device-timing";
    case Subject::rocprof_kernels:
        return "rocprofv3-kernel-stats-csv";
    case Subject::api_calls:
        return "api-summary";
    }
    return {};
}

std::string at_line(int line, std::string_view text) {
    return fmt::format("line {}: {}", line, text);
}

} // namespace fuselab::bench::imported
