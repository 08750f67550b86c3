#include "bench/core/limits.hpp"
#include "bench/import/record.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <utility>

namespace fuselab::bench::imported {
namespace {

using Json = nlohmann::json;

/// Tells a result from the other objects of a file or a log, even when it cannot be parsed.
bool is_result(std::string_view object) {
    const std::string key = key_of(object);
    const auto mentions = [&](std::string_view word) { return contains(key, word); };
    return contains(object, "\"") &&
           std::ranges::any_of(std::array{"buildcommit", "avgts", "runname", "realtime", "speedpp"},
                               mentions);
}

/// The offset just past the string that opens at `quote`. A string never spans lines, so a stray quote in a
/// log line harms that line alone.
std::size_t end_of_string(std::string_view text, std::size_t quote) {
    std::size_t at = quote + 1;
    while (at < text.size() && text[at] != '"' && text[at] != '\n') {
        at += text[at] == '\\' ? 2 : 1;
    }
    return std::min(at + 1, text.size());
}

/// Takes a bare word off `rest`. One that a terminal wrapped is joined, and what printf writes for NaN is
/// null.
std::string take_word(std::string_view& rest) {
    const auto take_letters = [&] {
        const std::size_t length = std::ranges::find_if_not(rest, is_letter) - rest.begin();
        const std::string letters = lower_case(rest.substr(0, length));
        rest.remove_prefix(length);
        return letters;
    };
    rest.remove_prefix(rest.starts_with('-') ? 1 : 0);
    std::string word = take_letters();
    const auto is_start_of = [&](std::string_view whole) { return whole != word && whole.starts_with(word); };
    if (std::ranges::any_of(std::array{"true", "false", "null"}, is_start_of)) {
        rest.remove_prefix(std::min(rest.find_first_not_of(" \t\n"), rest.size()));
        word += take_letters();
    }
    return word == "nan" || word == "inf" || word == "infinity" ? "null" : word;
}

/// Undoes damage that leaves no doubt about any value: log lines between members, broken words, a last comma.
std::string mended(std::string_view rest) {
    std::string object;
    char previous = ' '; // the last character kept that is not white space
    bool starts_line = false;
    while (!rest.empty()) {
        const char letter = rest.front();
        const bool opens_word = is_letter(letter) || (letter == '-' && rest.size() > 1 && is_letter(rest[1]));
        std::size_t length = letter == '"' ? end_of_string(rest, 0) : 1;
        if (opens_word && starts_line && (previous == ',' || previous == '{')) {
            length = std::min(rest.find('\n'), rest.size());
        } else if (opens_word && !is_digit(previous)) {
            object += take_word(rest);
            length = 0;
        } else {
            if (previous == ',' && (letter == '}' || letter == ']')) {
                object.erase(object.rfind(','));
            }
            object += rest.substr(0, length);
        }
        rest.remove_prefix(length);
        const std::string_view kept =
            trimmed(std::string_view(object).substr(object.size() - (object.empty() ? 0 : 1)));
        starts_line = letter == '\n' || (starts_line && kept.empty());
        previous = kept.empty() ? previous : kept.back();
    }
    return object;
}

std::string text_of(const Json& value) {
    if (value.is_string()) {
        return value.get<std::string>();
    }
    return value.is_null() || value.is_structured() ? "" : value.dump();
}

Record record_of(const Json& object, int line) {
    Record record{line};
    for (const auto& [name, value] : object.items()) {
        std::string text = text_of(value);
        for (std::size_t index = 0; value.is_array() && index < value.size(); ++index) {
            text += text_of(value[index]) + " ";
        }
        record.fields.emplace_back(name, text);
    }
    return record;
}

class JsonScanner {
public:
    JsonScanner(std::string_view text, Scan& scan) : text_(text), scan_(scan) {}

    [[nodiscard]] int line() const { return line_; }

    void run() {
        for (std::size_t at = 0; at < text_.size(); ++at) {
            if (text_[at] == '"' && object_start_) {
                at = end_of_string(text_, at) - 1;
            } else if (text_[at] == '{') {
                abandon_object(at);
                object_start_ = at;
            } else if (text_[at] == '}' && object_start_) {
                take_object(at + 1);
            }
        }
        abandon_object(text_.size());
        close_table(text_.size());
    }

private:
    int line_at(std::size_t offset) {
        line_ += static_cast<int>(std::ranges::count(text_.substr(counted_, offset - counted_), '\n'));
        counted_ = offset;
        return line_;
    }

    /// An object that never closes either holds other objects, or is a result that was cut off.
    void abandon_object(std::size_t end) {
        if (object_start_ && is_result(text_.substr(*object_start_, end - *object_start_))) {
            scan_.warnings.push_back(
                at_line(line_at(*object_start_), "the record is cut off, and is left out"));
            scan_.count_row(0);
            cut_off_ = true;
        }
    }

    void take_object(std::size_t end) {
        const std::size_t start = *std::exchange(object_start_, std::nullopt);
        const std::string_view source = text_.substr(start, end - start);
        if (!is_result(source)) {
            return;
        }
        const int line = line_at(start);
        require_at_most(source.size(), ImportLimits::json_record_bytes, "the record", "bytes");
        if (nests_too_deep(source)) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("the record nests over {} deep, which is the limit", deepest_json));
        }
        Json object = Json::parse(source, nullptr, false, true);
        if (object.is_discarded()) {
            object = Json::parse(mended(source), nullptr, false, true);
            scan_.damaged = scan_.damaged || object.is_discarded();
            scan_.warnings.push_back(at_line(
                line, object.is_discarded() ? "the record is not valid JSON, and is left out"
                                            : "the record is not valid JSON, but its values are plain"));
        }
        scan_.count_row(object.size());
        if (!object.is_discarded()) {
            add_record(record_of(object, line), start);
            last_end_ = end;
        }
    }

    void add_record(Record record, std::size_t start) {
        const std::optional<Subject> subject = subject_of(record);
        if (!subject) {
            if (record.find({"runname"}) == nullptr) { // Google Benchmark's complexity fits have no time
                scan_.warnings.push_back(
                    at_line(record.line, "the record has no avg_ts or real_time, and is left out"));
                scan_.damaged = true;
            }
            return;
        }
        const bool opens_array = std::ranges::any_of(
            lines_until(start), [](std::string_view line) { return trimmed(line).ends_with('['); });
        if (!table_ || opens_array || table_->subject != *subject) {
            close_table(start);
            table_ = Table{record.line, opens_array ? Syntax::json : Syntax::jsonl, *subject, {}};
        }
        table_->records.push_back(std::move(record));
    }

    [[nodiscard]] std::vector<std::string_view> lines_until(std::size_t end) const {
        return split(text_.substr(last_end_, end - last_end_), "\n");
    }

    void close_table(std::size_t end) {
        if (!table_) {
            return;
        }
        const auto closes_array = [](std::string_view line) {
            return trimmed(line, " \t,").starts_with(']');
        };
        if (table_->syntax == Syntax::json && !cut_off_ &&
            !std::ranges::any_of(lines_until(end), closes_array)) {
            scan_.warnings.push_back(
                at_line(table_->records.back().line,
                        "the array is never closed: the output was cut off after this record"));
        }
        scan_.tables.push_back(*std::exchange(table_, std::nullopt));
        cut_off_ = false;
    }

    std::string_view text_;
    Scan& scan_;
    std::optional<Table> table_;
    std::optional<std::size_t> object_start_;
    std::size_t last_end_ = 0; // of the last result
    std::size_t counted_ = 0;  // the offset that is on line_
    int line_ = 1;
    bool cut_off_ = false;
};

} // namespace

void scan_json(std::string_view text, Scan& scan) {
    JsonScanner scanner(text, scan);
    try {
        scanner.run();
    } catch (const Error& error) {
        throw error.within(fmt::format("line {}", scanner.line()));
    }
}

} // namespace fuselab::bench::imported
