#include "bench/import/operator_log.hpp"

#include "bench/core/encoding.hpp"
#include "bench/core/limits.hpp"
#include "bench/import/notices.hpp"
#include "bench/import/number.hpp"
#include "engine/base/strings.hpp"

#include <algorithm>

namespace fuselab::bench::imported {
namespace {

std::optional<CaseStatus> status_in(std::string_view text) {
    text = trimmed(text);
    if (text.ends_with("FAIL")) {
        return CaseStatus::failed;
    }
    if (text == "OK" || text.ends_with(" OK")) {
        return CaseStatus::ok;
    }
    if (contains(lower_case(text), "not supported") && !tells_of_crash(text)) {
        return CaseStatus::not_supported;
    }
    if (text == "SUPPORTED" || text.starts_with("skipping") || contains(text, " runs - ")) {
        return CaseStatus::not_tested;
    }
    return std::nullopt;
}

/// "3408 runs - 296.84 us/run - ..."
std::optional<double> microseconds_in(std::string_view text) {
    return contains(text, " us/run") ? printed_number(word_after(text, " runs - ")) : std::nullopt;
}

struct CaseLine {
    std::string_view before, op, parameters, after;
};

/// "<diagnostic>  OP(parameters): <diagnostic> STATUS"
std::optional<CaseLine> as_case(std::string_view line) {
    const std::size_t close = line.find("):");
    const std::size_t open =
        close == std::string_view::npos ? std::string_view::npos : line.rfind('(', close);
    if (open == std::string_view::npos || open == 0) {
        return std::nullopt;
    }
    const std::size_t start = line.find_last_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_", open - 1) + 1;
    const std::string_view parameters = line.substr(open + 1, close - open - 1);
    if (start == open || (start > 0 && line[start - 1] != ' ' && line[start - 1] != '\t') ||
        (!parameters.empty() && !contains(parameters, "="))) {
        return std::nullopt;
    }
    return CaseLine{trimmed(line.substr(0, start)), line.substr(start, open - start), parameters,
                    trimmed(line.substr(close + 2))};
}

class OperatorReader {
public:
    void take(std::string_view line, int number) {
        if (const std::optional<CaseLine> found = as_case(line)) {
            add_case(*found, number);
        } else if (!take_summary(trimmed(line))) {
            take_noise(trimmed(line));
        }
        if (log_.crash.empty() && tells_of_crash(line)) {
            log_.crash =
                waiting_ && log_.cases.back().line == number ? log_.cases.back().detail : trimmed(line);
        }
    }

    std::optional<OperatorLog> finish() {
        return log_.cases.empty() && !has_summary_ ? std::nullopt : std::optional(std::move(log_));
    }

private:
    void add_case(const CaseLine& found, int number) {
        const std::optional<CaseStatus> status = status_in(found.after);
        std::string_view detail = found.after;
        if (status == CaseStatus::failed) {
            detail = trimmed(detail.substr(0, detail.size() - 4));
            detail = !detail.empty() ? detail : !found.before.empty() ? found.before : diagnostic_;
        } else if (status) {
            detail = {};
        }
        require_at_most(log_.cases.size() + 1, ImportLimits::rows, "the file", "rows");
        log_.cases.push_back({number, backend_, std::string(found.op), std::string(found.parameters),
                              status.value_or(CaseStatus::crashed), std::string(detail),
                              microseconds_in(found.after), starts_});
        log_.finished = false;
        waiting_ = !status;
        diagnostic_ = {};
    }

    bool take_summary(std::string_view line) {
        const std::size_t colon = line.find(": ");
        if (line.starts_with("Testing ") && (line.ends_with(" devices") || line.ends_with(" backends"))) {
            starts_ = log_.cases.empty() ? 1 : log_.cases.back().start + 1;
        } else if (line.starts_with("Backend name: ")) {
            backend_ = excerpt(line.substr(colon + 2));
        } else if (line.starts_with("Backend ") && colon != std::string_view::npos) {
            const bool is_heading = is_digit(line[8]) && contains(line.substr(0, colon), "/");
            backend_ = is_heading ? excerpt(trimmed(line.substr(colon + 2))) : backend_;
            log_.reports_failure = log_.reports_failure || line.ends_with("FAIL");
            log_.finished = !is_heading;
        } else if (line.ends_with(" backends passed")) {
            has_summary_ = true;
            log_.finished = true;
        } else if (!line.ends_with(" tests passed") || !contains(line, "/")) {
            return false;
        }
        waiting_ = false;
        return true;
    }

    /// Standard error can come between a case's name and its status.
    void take_noise(std::string_view line) {
        if (waiting_) {
            OperatorCase& last = log_.cases.back();
            if (const std::optional<CaseStatus> status = status_in(line)) {
                last.status = *status;
                last.microseconds = microseconds_in(line);
                last.detail = *status == CaseStatus::failed ? line : "";
                waiting_ = false;
            } else if (last.detail.empty()) {
                last.detail = line;
            }
        } else if (line == "FAIL") {
            log_.reports_failure = true;
        } else if (line.starts_with('[')) {
            diagnostic_ = line;
        }
    }

    OperatorLog log_;
    std::string backend_;         // kept short, since each case has a copy
    std::string_view diagnostic_; // a line of its own before a case
    bool waiting_ = false;        // for the status of the last case
    bool has_summary_ = false;
    int starts_ = 1;
};

} // namespace

OperatorOutcome OperatorLog::outcome() const {
    const auto any = [&](CaseStatus status) {
        return std::ranges::count(cases, status, &OperatorCase::status) > 0;
    };
    if (reports_failure || !crash.empty() || any(CaseStatus::failed) || any(CaseStatus::crashed)) {
        return OperatorOutcome::failed;
    }
    if (!any(CaseStatus::ok)) {
        return OperatorOutcome::not_run;
    }
    return finished ? OperatorOutcome::passed : OperatorOutcome::unfinished;
}

std::optional<OperatorLog> read_operator_log(std::string_view bytes) {
    const std::string text = plain_text(bytes);
    OperatorReader reader;
    int number = 0;
    for (const std::string_view line : split(text, "\n")) {
        reader.take(line, ++number);
    }
    return reader.finish();
}

} // namespace fuselab::bench::imported
