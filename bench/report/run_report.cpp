#include "bench/report/run_report.hpp"

#include "bench/core/shell_words.hpp"
#include "bench/report/checks.hpp"
#include "bench/report/conditions.hpp"
#include "bench/report/cost_section.hpp"
#include "bench/report/wording.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

Paragraph footer(const Run& run, Detail detail) {
    const std::string facts = fmt::format("run {}, {}, {}", run.id, run.started, elapsed_text(run.seconds));
    if (detail == Detail::screen) {
        return {{{fmt::format("{}; for more: fuselab show {} --full", facts, run.id), Tone::faint}}};
    }
    return {{{facts, Tone::faint}, {shell_line(run.command_line), Tone::code}}};
}

} // namespace

Paragraph warnings_of(const Run& run) {
    Paragraph paragraph;
    for (const std::string& warning : run.warnings) {
        paragraph.lines.emplace_back("warning: " + warning, Tone::caution);
    }
    return paragraph;
}

void append(Document& document, Document more) {
    std::ranges::move(more, std::back_inserter(document));
}

Document run_document(const Run& run, Detail detail) {
    Document document{headline(run)};
    append(document, arms_section(run, detail));
    const Document ablation = ablation_section(run);
    append(document, ablation);
    if (ablation.empty() || detail == Detail::full) {
        append(document, speed_section(run));
    }
    append(document, cost_section(run, detail));
    if (ablation.empty()) {
        append(document, launches_section(run, detail));
    }
    append(document, checks_section(run, detail));
    append(document, failures_section(run, detail));
    append(document, method_section(run, detail));
    append(document, conditions_section(run, detail));
    document.emplace_back(warnings_of(run));
    document.emplace_back(footer(run, detail));
    document.emplace_back(not_covered_line(run));
    return document;
}

} // namespace fuselab::bench
