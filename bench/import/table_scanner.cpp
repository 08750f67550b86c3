#include "bench/import/cells.hpp"
#include "bench/import/record.hpp"
#include "bench/import/speed_row.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

namespace fuselab::bench::imported {
namespace {

struct Header {
    char separator = ',';
    Subject subject = Subject::llama_bench;
    Record columns; // with no values

    [[nodiscard]] std::size_t size() const { return columns.fields.size(); }
    [[nodiscard]] bool has_outer_bars() const {
        return separator == '|' && columns.fields.back().name.empty();
    }
};

void refuse_repeated_columns(const Record& columns) {
    std::set<std::string> seen;
    for (const Field& column : columns.fields) {
        if (!column.name.empty() && !seen.insert(lower_case(column.name)).second) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("two columns are called '{}'", excerpt(column.name)), "keep one of them");
        }
    }
}

/// Spreadsheets pad a row with empty cells.
void drop_empty_ends(std::vector<std::string>& cells, std::size_t fewest) {
    while (cells.size() > fewest && cells.back().empty()) {
        cells.pop_back();
    }
}

std::optional<Header> as_header(std::string_view line) {
    const std::string key = key_of(line);
    const auto mentions = [&](std::string_view word) { return contains(key, word); };
    if (!std::ranges::any_of(std::array{"test", "avgts", "name", "calls", "sppts", "speedpp"}, mentions) ||
        contains(line, "\":")) {
        return std::nullopt;
    }
    for (const char separator : {'|', ',', ';', '\t', ' '}) {
        std::vector<std::string> names = split_cells(line, separator).texts;
        drop_empty_ends(names, separator == '|' ? names.size() : 1);
        Record columns;
        for (const std::string& name : names) {
            columns.fields.emplace_back(name, "");
        }
        const std::optional<Subject> subject = subject_of(columns);
        if (subject && columns.fields.size() > 1 && !mentions("insertinto")) {
            require_bearable_columns(names);
            refuse_repeated_columns(columns);
            return Header{separator, *subject, std::move(columns)};
        }
    }
    return std::nullopt;
}

/// People paste llama-bench's rows without their header. Such a row has a test and then a speed, after which
/// there may be a remark.
std::optional<Record> as_headerless_row(std::string_view line, int number) {
    if (!contains(line, "|")) {
        return std::nullopt;
    }
    const std::vector<std::string> cells = split_cells(line, '|').texts;
    const auto test = std::ranges::find_if(cells, is_test_name);
    if (cells.end() - test < 3 || test[1].empty() || !is_digit(test[1].front())) {
        return std::nullopt;
    }
    const std::string before = fmt::to_string(fmt::join(cells.begin(), test, " | "));
    Record row{number, {{unnamed_columns, trimmed(before, "| ")}, {"test", *test}, {"t/s", test[1]}}};
    const auto is_figure = [](const std::string& cell) { return !cell.empty() && is_digit(cell.front()); };
    return std::any_of(test + 2, cells.end() - 1, is_figure) ? std::nullopt : std::optional(std::move(row));
}

/// The SYCL back end lists its devices in tables, and does so between llama-bench's header and its rows.
bool lists_sycl_devices(std::string_view line) {
    const auto mentions = [&](std::string_view sign) { return contains(line, sign); };
    return line.starts_with('|') &&
           std::ranges::any_of(std::array{"|Max ", "|compute|", "|ID|", ":gpu:", ":cpu:", ":acc:"}, mentions);
}

/// A blank line, a spreadsheet's empty row, or the dashes under a header.
bool holds_nothing(std::string_view line) {
    return line.find_first_not_of(" \t|,;:+-\"") == std::string_view::npos;
}

bool is_markdown_rule(std::string_view line) {
    return holds_nothing(line) && contains(line, "|") && contains(line, "-");
}

/// The line with which nsys or unitrace opens its next report.
bool is_report_title(std::string_view line) {
    line = trimmed(line);
    return line.starts_with("== ") || line.starts_with("=== ") || line.starts_with("** ") ||
           line.starts_with("Processing ") || contains(line, "] Executing '");
}

bool looks_like_header(const Cells& cells) {
    const auto is_title = [](const std::string& cell) { return !is_number(cell) && !contains(cell, ":"); };
    const auto is_unit = [](const std::string& cell) { return key_of(cell).size() <= 2; };
    return cells.texts.size() >= 4 && std::ranges::all_of(cells.texts, is_title) &&
           std::ranges::count_if(cells.texts, is_unit) * 2 <= std::ssize(cells.texts);
}

/// Tells a row, even a broken one, from a log line.
bool looks_like_row(std::string_view line, const Cells& cells, const Header& header) {
    if (trimmed(line).starts_with('|') || trimmed(line).starts_with('"')) {
        return cells.texts.size() > 1 || cells.open_quote;
    }
    const auto starts_with_digit = [](const std::string& cell) { return !cell.empty() && is_digit(cell[0]); };
    if (cells.texts.size() == header.size()) {
        return std::ranges::any_of(cells.texts, starts_with_digit);
    }
    return std::ranges::count_if(cells.texts, is_number) >= 2;
}

/// Older profilers do not quote a kernel's name, although it holds the separator.
void rejoin_kernel_name(std::vector<std::string>& cells, const Header& header) {
    const Field* name = header.columns.find({"name", "kernel"});
    if (name == nullptr || cells.size() <= header.size()) {
        return;
    }
    const auto first = cells.begin() + (name - header.columns.fields.data());
    const auto end = first + static_cast<std::ptrdiff_t>(cells.size() - header.size() + 1);
    if (std::ranges::count(*first, '<') + std::ranges::count(*first, '(') >
        std::ranges::count(*first, '>') + std::ranges::count(*first, ')')) {
        *first = fmt::to_string(fmt::join(first, end, std::string(1, header.separator) + " "));
        cells.erase(first + 1, end);
    }
}

/// ncu ends a metric's row before the columns of its rules.
void pad_metric_row(std::vector<std::string>& cells, const Header& header) {
    const Field* value = header.columns.find({"metricvalue"});
    if (value != nullptr && std::ssize(cells) > value - header.columns.fields.data()) {
        cells.resize(std::max(cells.size(), header.size()));
    }
}

/// A sum or an average that someone added below the results.
bool is_summary_row(const Cells& cells) {
    static const std::set<std::string> labels = {"total", "totals", "sum", "mean", "average"};
    const auto first = std::ranges::find_if_not(cells.texts, &std::string::empty);
    return first != cells.texts.end() && labels.contains(key_of(*first));
}

/// The mark that the table's numbers show, if they agree. A cell's first word counts, as in "12,5 ± 0,3".
DecimalMark mark_of(const Table& table) {
    std::set<DecimalMark> marks;
    for (const Record& record : table.records) {
        for (const Field& field : record.fields) {
            marks.insert(evident_mark(std::string_view(field.value).substr(0, field.value.find(' '))));
        }
    }
    marks.erase(DecimalMark::unknown);
    return marks.size() == 1 ? *marks.begin() : DecimalMark::unknown;
}

class TableScanner {
public:
    explicit TableScanner(Scan& scan) : scan_(scan) {}

    /// `next_line` is empty where the file ends within `line`.
    void take(std::string_view line, std::optional<std::string_view> next_line, int number) {
        if (holds_nothing(line) || lists_sycl_devices(line)) {
            return;
        }
        if (std::optional<Header> header = as_header(line)) {
            open(std::move(*header), number);
        } else if (is_other_header(line, next_line.value_or(""))) {
            close();
            scan_.other_tables.push_back(number);
            in_other_table_ = true;
        } else if (header_) {
            take_within_table(line, next_line, number);
        } else {
            take_outside_tables(line, number);
        }
    }

    /// Whether a quoted cell of `line` holds a line break and ends in `next_line`. A row that was cut off,
    /// with a whole one after it, does not.
    [[nodiscard]] bool continues(std::string_view line, std::string_view next_line) const {
        if (!header_ || trimmed(next_line).starts_with('"') ||
            !split_cells(line, header_->separator).open_quote) {
            return false;
        }
        const Cells joined = split_cells(fmt::format("{} {}", line, next_line), header_->separator);
        return !joined.open_quote && joined.texts.size() == header_->size();
    }

    void close() {
        if (!header_ && table_.records.empty()) {
            return;
        }
        const DecimalMark mark = mark_of(table_);
        for (Record& record : table_.records) {
            record.mark = mark;
        }
        scan_.tables.push_back(std::exchange(table_, {}));
        header_.reset();
    }

private:
    void open(Header header, int number) {
        close();
        const char separator = header.separator;
        const Syntax syntax = separator == '|'   ? Syntax::markdown
                              : separator == ' ' ? Syntax::columns
                                                 : Syntax::csv;
        table_ = {number, syntax, header.subject, {}};
        header_ = std::move(header);
        short_rows_ = 0;
        in_other_table_ = false;
    }

    /// A profiler's reports follow each other with no rule under their headers.
    [[nodiscard]] bool in_profile() const {
        return header_ && std::ranges::count(std::array{Subject::llama_bench, Subject::side_by_side,
                                                        Subject::batched_bench, Subject::sweep_bench},
                                             header_->subject) == 0;
    }

    [[nodiscard]] bool is_other_header(std::string_view line, std::string_view next_line) const {
        if (contains(line, "|") && is_markdown_rule(next_line)) {
            const Cells cells = split_cells(line, '|');
            return std::ranges::none_of(cells.texts, is_number) &&
                   std::ranges::none_of(cells.texts, is_test_name);
        }
        return in_profile() && !is_report_title(line) &&
               looks_like_header(split_cells(line, header_->separator));
    }

    void take_outside_tables(std::string_view line, int number) {
        in_other_table_ = in_other_table_ && contains(line, "|");
        std::optional<Record> row = in_other_table_ ? std::nullopt : as_headerless_row(line, number);
        if (!row) {
            if (!in_other_table_ && line.starts_with('|') && contains(line, "±")) {
                scan_.other_tables.push_back(number);
                in_other_table_ = true;
            }
            close();
            return;
        }
        if (table_.records.empty()) {
            table_ = {number, Syntax::markdown, Subject::llama_bench, {}};
            scan_.warnings.push_back(
                at_line(number, "the rows have no header, so only their tests and speeds are known"));
        }
        scan_.count_row(row->fields.size());
        table_.records.push_back(std::move(*row));
    }

    void take_within_table(std::string_view line, std::optional<std::string_view> next_line, int number) {
        Cells cells = split_cells(line, header_->separator, header_->size());
        if (in_profile() && is_report_title(line)) {
            close();
        } else if (is_summary_row(cells)) {
            scan_.warnings.push_back(at_line(number, "the row sums up others, and is left out"));
        } else if (looks_like_row(line, cells, *header_)) {
            rejoin_kernel_name(cells.texts, *header_);
            drop_empty_ends(cells.texts, header_->size());
            if (!next_line && cells.texts.back().empty() && !header_->columns.fields.back().name.empty()) {
                cells.texts.pop_back(); // the file ends after a separator
            }
            pad_metric_row(cells.texts, *header_);
            add_row(cells, number);
        }
    }

    void add_row(const Cells& cells, int number) {
        const std::size_t bars = header_->has_outer_bars() ? 2 : 0;
        if (cells.texts.size() > header_->size()) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("the row has {} cells, but the header on line {} has {} names",
                                    cells.texts.size() - bars, table_.line, header_->size() - bars),
                        "its values cannot be told apart, so mend the header or quote the cells");
        }
        scan_.count_row(cells.texts.size());
        if (cells.texts.size() < header_->size() || cells.open_quote) {
            scan_.warnings.push_back(at_line(
                number, fmt::format("the row is cut off before the last of its {} columns, and is left out",
                                    header_->size() - bars)));
            scan_.damaged = scan_.damaged || ++short_rows_ > 1;
            return;
        }
        Record record{number};
        for (std::size_t column = 0; column < cells.texts.size(); ++column) {
            if (const std::string& name = header_->columns.fields[column].name; !name.empty()) {
                record.fields.emplace_back(name, cells.texts[column]);
            }
        }
        table_.records.push_back(std::move(record));
    }

    Scan& scan_;
    std::optional<Header> header_;
    Table table_;
    int short_rows_ = 0;
    bool in_other_table_ = false;
};

} // namespace

void scan_tables(std::span<const std::string_view> lines, Scan& scan) {
    TableScanner scanner(scan);
    for (std::size_t index = 0; index < lines.size(); ++index) {
        const int number = static_cast<int>(index) + 1;
        std::string line(lines[index]);
        if (index + 1 < lines.size() && scanner.continues(line, lines[index + 1])) {
            line.append(" ").append(lines[++index]);
        }
        try {
            scanner.take(line, index + 1 < lines.size() ? std::optional(lines[index + 1]) : std::nullopt,
                         number);
        } catch (const Error& error) {
            throw error.within(fmt::format("line {}", number));
        }
    }
    scanner.close();
}

} // namespace fuselab::bench::imported
