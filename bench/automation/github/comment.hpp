// The one comment on a pull request. Each machine has a section in it, kept whole in a hidden line, so any
// machine can write the comment afresh without losing the rows of the others.
#pragma once

#include "bench/core/verdict.hpp"
#include "bench/report/document.hpp"

#include <span>

namespace fuselab::bench::github {

/// GitHub's limit is in characters. Bytes are never fewer.
inline constexpr std::size_t comment_limit_bytes = 65'536;

struct Section {
    std::string machine;
    std::string gpu;
    std::string head;
    std::string measured; // UTC, ISO 8601
    Verdict verdict = Verdict::not_measured;
    bool alerts = false;
    std::string summary; // one line
    Table rows;          // of the lead table; its last column is the verdict
    std::string details; // markdown
};

/// Whether the text starts with the marker. Anyone can type that: check the author too.
bool is_report(std::string_view body);

/// The head that the pull request had when the comment was written.
std::string head_in(std::string_view body);

/// A section that cannot be read is left out.
std::vector<Section> sections_in(std::string_view body);

/// Puts `section` in place of its machine's earlier one. False when that is as good: the same, or newer,
/// or of the current head where this is not.
bool add_section(std::vector<Section>& sections, const Section& section, const std::string& current_head);

/// Marks the sections of other heads as stale. To fit the limit it leaves out details, then rows, and says
/// so.
std::string compose_comment(std::vector<Section> sections, const std::string& current_head);

} // namespace fuselab::bench::github
