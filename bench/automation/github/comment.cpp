#include "bench/automation/github/comment.hpp"

#include "bench/report/pages/trend.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace fuselab::bench::github {
namespace {

using Json = nlohmann::json;

constexpr std::string_view report_marker = "<!-- fuselab report ";
constexpr std::string_view section_marker = "\n<!-- fuselab section ";
constexpr std::string_view marker_end = " -->";
constexpr std::string_view details_left_out =
    "The details do not fit in a comment; `fuselab show` on that machine has them.\n";

/// Without a character that could end the HTML comment or mention someone.
std::string hidden_record(const Section& section) {
    Json record{{"machine", section.machine},
                {"gpu", section.gpu},
                {"head", section.head},
                {"measured", section.measured},
                {"verdict", name_of(section.verdict)},
                {"alerts", section.alerts},
                {"summary", section.summary},
                {"columns", Json::array()},
                {"rows", Json::array()}};
    for (const Column& column : section.rows.columns) {
        record["columns"].push_back({column.title, column.align});
    }
    for (const std::vector<Text>& row : section.rows.rows) {
        Json& cells = record["rows"].emplace_back(Json::array());
        for (const Text& text : row) {
            cells.push_back({text.content, text.tone});
        }
    }
    std::string text = record.dump(-1, ' ', false, Json::error_handler_t::replace);
    for (const char letter : {'<', '>', '@'}) {
        text = replaced(text, {&letter, 1}, fmt::format("\\u{:04x}", int{letter}));
    }
    return text;
}

Section section_of(const Json& record, std::string_view details) {
    Section section{record.at("machine"),
                    record.at("gpu"),
                    record.at("head"),
                    record.at("measured"),
                    named<Verdict>(record.at("verdict").get<std::string>(), "verdict"),
                    record.at("alerts"),
                    record.at("summary")};
    for (const Json& column : record.at("columns")) {
        section.rows.columns.push_back({column.at(0), column.at(1)});
    }
    for (const Json& cells : record.at("rows")) {
        std::vector<Text>& row = section.rows.rows.emplace_back();
        for (const Json& cell : cells) {
            row.emplace_back(cell.at(0).get<std::string>(), cell.at(1).get<Tone>());
        }
        row.resize(section.rows.columns.size());
    }
    section.details = details;
    return section;
}

Heading title_of(std::span<const Section> sections, const std::string& head) {
    const Section* worst = nullptr;
    for (const Section& section : sections) {
        const auto rank = [](const Section& each) { return std::pair(!each.alerts, each.verdict); };
        if (section.head == head && (worst == nullptr || rank(section) < rank(*worst))) {
            worst = &section;
        }
    }
    if (worst == nullptr) {
        return {"fuselab: stale",
                fmt::format("The head has moved to {}, which is not measured yet.", short_commit(head))};
    }
    return {fmt::format("fuselab: {}{}", worst->alerts ? "ALERT, " : "", worst->summary),
            fmt::format("At {}.", short_commit(head))};
}

/// Columns meet by their titles. A new one goes after the column that it follows in its own table.
Table joined_rows(std::span<const Section> sections, const std::string& head) {
    Table table;
    const auto place_of = [&](const Column& column) {
        return std::ranges::find(table.columns, column.title, &Column::title);
    };
    for (const Section& section : sections) {
        std::ptrdiff_t next = 0;
        for (const Column& column : section.rows.columns) {
            const auto found = place_of(column);
            const auto place = found != table.columns.end()
                                   ? found
                                   : table.columns.insert(table.columns.begin() + next, column);
            next = place - table.columns.begin() + 1;
        }
    }
    for (const Section& section : sections) {
        for (std::vector<Text> own : section.rows.rows) {
            if (section.head != head && !own.empty()) {
                own.back() = fmt::format("stale, at {}: {}", short_commit(section.head), own.back().content);
            }
            std::vector<Text>& row = table.rows.emplace_back(table.columns.size());
            for (std::size_t column = 0; column < own.size(); ++column) {
                row[place_of(section.rows.columns[column]) - table.columns.begin()] = own[column];
            }
        }
    }
    return table;
}

std::string rendered(std::span<const Section> sections, const std::string& head) {
    const Paragraph legend{{"Figures are base → patch, against the merge-base. A positive change means that "
                            "the patch is faster."}};
    std::string body =
        fmt::format("{}{}{}\n{}", report_marker, head, marker_end,
                    to_markdown({title_of(sections, head), joined_rows(sections, head), legend}));
    for (const Section& section : sections) {
        const std::string label =
            fmt::format("{}{}{}: {}", section.gpu.empty() ? "" : section.gpu + " on ", section.machine,
                        section.head == head ? "" : " (stale)", section.summary);
        // What a program printed is quoted in the details, and must not read as a marker.
        body += fmt::format("{}{}{}\n<details><summary>{}</summary>\n\n{}\n</details>\n", section_marker,
                            hidden_record(section), marker_end, xml_escaped(label),
                            replaced(section.details, "<!--", "<! --"));
    }
    return body;
}

/// Keeps half of the rows, bad news first, and says so in a row of its own.
void halve(Table& table) {
    const auto is_note = [](const std::vector<Text>& row) {
        return row.back().tone == Tone::faint && row.front().content.empty();
    };
    std::erase_if(table.rows, is_note);
    const std::size_t half = table.rows.size() / 2;
    for (std::size_t row = table.rows.size(); row-- > 0 && table.rows.size() > half;) {
        if (table.rows[row].back().tone != Tone::bad) {
            table.rows.erase(table.rows.begin() + static_cast<std::ptrdiff_t>(row));
        }
    }
    table.rows.resize(half);
    table.rows.emplace_back(table.columns.size()).back() = {"more rows do not fit in a comment", Tone::faint};
}

void shrink(std::vector<Section>& sections) {
    Section& wordiest =
        *std::ranges::max_element(sections, {}, [](const Section& each) { return each.details.size(); });
    Section& tallest =
        *std::ranges::max_element(sections, {}, [](const Section& each) { return each.rows.rows.size(); });
    if (wordiest.details.size() > details_left_out.size()) {
        wordiest.details = details_left_out;
    } else if (tallest.rows.rows.size() > 1 && !tallest.rows.columns.empty()) {
        halve(tallest.rows);
    } else {
        sections.erase(std::ranges::min_element(sections, {}, &Section::measured));
    }
}

} // namespace

bool is_report(std::string_view body) {
    return body.starts_with(report_marker);
}

std::string head_in(std::string_view body) {
    body.remove_prefix(is_report(body) ? report_marker.size() : body.size());
    return std::string(body.substr(0, body.find(marker_end)));
}

std::vector<Section> sections_in(std::string_view body) {
    constexpr std::string_view details_start = "</summary>\n\n";
    const std::string plain =
        replaced(std::string(body), "\r\n", "\n"); // as an edit in the browser leaves it
    std::vector<Section> sections;
    for (std::size_t start = plain.find(section_marker); start != std::string::npos;) {
        start += section_marker.size();
        const std::size_t end = plain.find(section_marker, start);
        const std::string_view text = std::string_view(plain).substr(start, end - start);
        const std::size_t from = text.find(details_start);
        const std::size_t to = text.rfind("\n</details>");
        try {
            sections.push_back(
                section_of(Json::parse(text.substr(0, text.find(marker_end))),
                           from < to ? text.substr(0, to).substr(from + details_start.size()) : ""));
        } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): its machine will write it again
        }
        start = end;
    }
    return sections;
}

bool add_section(std::vector<Section>& sections, const Section& section, const std::string& current_head) {
    const auto worth = [&](const Section& each) {
        return std::tuple(each.head == current_head, each.measured);
    };
    const auto own = std::ranges::find(sections, section.machine, &Section::machine);
    if (own != sections.end()) {
        if (worth(*own) > worth(section) ||
            (worth(*own) == worth(section) && own->summary == section.summary)) {
            return false;
        }
        sections.erase(own);
    }
    sections.push_back(section);
    std::ranges::sort(sections, {}, [](const Section& each) { return std::tie(each.gpu, each.machine); });
    return true;
}

std::string compose_comment(std::vector<Section> sections, const std::string& current_head) {
    std::string body = rendered(sections, current_head);
    while (body.size() > comment_limit_bytes) {
        shrink(sections);
        body = rendered(sections, current_head);
    }
    return body;
}

} // namespace fuselab::bench::github
