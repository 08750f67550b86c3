#include "bench/core/kernel_name.hpp"
#include "bench/report/step/phrases.hpp"
#include "bench/report/step/step_report.hpp"
#include "engine/base/spelling.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace fuselab::bench {
namespace {

using analysis::Account;
using analysis::Basis;
using analysis::GroupKind;

constexpr std::size_t shown_kinds = 8;
constexpr std::size_t shown_causes = 6; // of fusions that nobody asked about
constexpr std::size_t shown_candidates = 6;
constexpr std::size_t ops_width = 40;
constexpr std::size_t kernels_width = 48;

std::string microseconds(std::optional<double> nanoseconds) {
    return nanoseconds ? fmt::format("{:.0f}", *nanoseconds / 1e3) : "";
}

std::string range_text(const analysis::Gain& gain) {
    return fmt::format("{0:.{2}f} to {1:.{2}f}%", gain.low, gain.high, gain.low < 0.1 ? 2 : 1);
}

std::string duration_text(double seconds) {
    if (seconds < 100) {
        return fmt::format("{:.0f} s", std::ceil(seconds / 10) * 10);
    }
    return seconds < 3600 ? fmt::format("{:.0f} min", seconds / 60) : "hours";
}

Text ops_cell(std::span<const std::string> ops) {
    return {shortened(ops_text(ops), ops_width), Tone::code};
}

/// Template arguments are left out where the names would not fit with them.
Text kernels_cell(const std::vector<std::string>& kernels, Basis basis) {
    if (basis == Basis::replayed) {
        return {"fused, by its replay", Tone::faint};
    }
    std::string names = fmt::format("{}", fmt::join(kernels, " + "));
    if (names.size() > kernels_width) {
        std::vector<std::string_view> families;
        std::ranges::transform(kernels, std::back_inserter(families), kernel_family);
        names = fmt::format("{}", fmt::join(families, " + "));
    }
    if (basis == Basis::uncertain) {
        return {"uncertain: " + (names.empty() ? "no launch" : shortened(names, kernels_width)),
                Tone::caution};
    }
    return {shortened(names, kernels_width), Tone::faint};
}

Text placement_line(const Account& account) {
    const std::size_t nodes = account.graph.nodes().size();
    if (account.step.launches.empty()) {
        const std::string& why = account.step.why_untraced;
        return fmt::format("{} nodes; no launches or times, as {}", nodes,
                           why.empty() ? "none were recorded" : why);
    }
    const std::size_t on_host = account.nodes_that_are(Basis::untraced);
    const std::size_t uncertain = account.nodes_that_are(Basis::uncertain);
    std::string line =
        fmt::format("{} nodes in {} launches, {}", nodes - on_host, account.step.launches.size(),
                    uncertain == 0 ? "all placed" : fmt::format("{} of them uncertain", uncertain));
    line += on_host > 0 ? fmt::format("; {} more on the host", on_host) : "";
    const std::size_t strays = account.stray_launches();
    line += strays > 0 ? fmt::format("; launches of no node: {}", strays) : "";
    if (const std::optional<double> total = account.costs.total_nanoseconds()) {
        line += fmt::format(". Kernels {:.2f} ms, traced", *total / 1e6);
    }
    if (account.step.timing) {
        line += fmt::format("; the step {:.2f} ms", account.step.timing->step_seconds * 1e3);
    }
    return {line, uncertain > 0 ? Tone::caution : Tone::plain};
}

void add_summary(Document& document, const Account& account) {
    const std::int64_t tokens = account.graph.tokens();
    std::vector<std::string> facts{
        account.step.model, fmt::format("{} token{}", tokens, tokens == 1 ? "" : "s"), account.step.device};
    std::erase(facts, "");
    document.emplace_back(
        Heading{{account.step.arm, Tone::strong}, fmt::format("{}", fmt::join(facts, ", "))});
    document.emplace_back(Paragraph{{placement_line(account)}});
}

void add_what_runs(Document& document, const Account& account) {
    const std::optional<double> total = account.costs.total_nanoseconds();
    Table table{
        {{"what runs"}, {"sites", Align::right}, {"µs", Align::right}, {"share", Align::right}, {"kernels"}}};
    const auto add_row = [&](Text ops, const GroupKind& kind) {
        table.rows.push_back(
            {std::move(ops), std::to_string(kind.sites), microseconds(kind.nanoseconds),
             kind.nanoseconds ? fmt::format("{:.1f}%", 100 * *kind.nanoseconds / *total) : "",
             kernels_cell(kind.kernels, kind.basis)});
    };
    GroupKind rest;
    std::size_t left_out = 0;
    for (const GroupKind& kind : account.kinds) {
        const bool shows_doubt = kind.basis == Basis::uncertain && table.rows.size() < shown_kinds + 3;
        if (table.rows.size() < shown_kinds || shows_doubt) {
            add_row(ops_cell(kind.ops), kind);
            continue;
        }
        ++left_out;
        rest.sites += kind.sites;
        rest.nanoseconds = total ? rest.nanoseconds.value_or(0) + kind.nanoseconds.value_or(0) : total;
    }
    if (left_out > 0) {
        add_row({fmt::format("{} more", left_out), Tone::faint}, rest);
    }
    document.emplace_back(table);
}

/// By ops alone, since a kernel's name may be the very thing that the patch changes.
void add_what_changed(Document& document, const Account& base, const Account& patch) {
    struct Change {
        std::array<std::size_t, 2> sites{};
        std::array<double, 2> nanoseconds{};
    };
    std::map<std::vector<std::string>, Change> by_ops;
    for (const std::size_t side : {0, 1}) {
        for (const GroupKind& kind : (side == 0 ? base : patch).kinds) {
            by_ops[kind.ops].sites.at(side) += kind.sites;
            by_ops[kind.ops].nanoseconds.at(side) += kind.nanoseconds.value_or(0);
        }
    }
    std::vector<std::pair<std::vector<std::string>, Change>> changes(by_ops.begin(), by_ops.end());
    const auto shift = [](const Change& change) { return change.nanoseconds[1] - change.nanoseconds[0]; };
    std::erase_if(changes, [&](const auto& entry) {
        constexpr double least_share = 0.1; // of its time: one traced step is no finer than that
        const Change& change = entry.second;
        return change.sites[0] == change.sites[1] &&
               std::abs(shift(change)) <= least_share * change.nanoseconds[0];
    });
    std::ranges::sort(changes, {}, [&](const auto& entry) {
        return std::pair(-std::abs(shift(entry.second)), entry.first);
    });
    const bool is_timed = base.costs.total_nanoseconds() && patch.costs.total_nanoseconds();
    Table table{{{"what changed"}, {"sites", Align::right}, {"µs", Align::right}, {"", Align::right}}};
    for (const auto& [ops, change] : std::span(changes).first(std::min(changes.size(), shown_kinds))) {
        const auto& [before, after] = change.nanoseconds;
        table.rows.push_back({ops_cell(ops), fmt::format("{} → {}", change.sites[0], change.sites[1]),
                              is_timed ? microseconds(before) + " → " + microseconds(after) : "",
                              is_timed ? fmt::format("{:+.0f}", shift(change) / 1e3) : ""});
    }
    if (changes.size() > shown_kinds) {
        table.rows.push_back({{fmt::format("{} more", changes.size() - shown_kinds), Tone::faint}});
    }
    if (changes.empty()) {
        document.emplace_back(Paragraph{{"Both arms run the same groups."}});
        return;
    }
    document.emplace_back(table);
    if (const std::optional<analysis::Gain> gain = predicted_gain(base, patch)) {
        std::string line =
            fmt::format("By the base's times, the new fusions should gain {}.", range_text(*gain));
        if (base.step.timing && patch.step.timing) {
            line += fmt::format(" A brief timing gave {:+.1f}%; `fuselab run` decides.",
                                100 * (base.step.timing->step_seconds / patch.step.timing->step_seconds - 1));
        }
        document.emplace_back(Paragraph{{line}});
    }
}

std::string why_no_sites(const Account& account, const analysis::Pattern& pattern) {
    std::set<std::string> ops;
    for (const analysis::Id node : account.graph.nodes()) {
        ops.insert(account.graph[node].op);
    }
    for (const std::string& op : pattern) {
        if (!ops.contains(op)) {
            const auto near = nearest_spelling(op, std::vector(ops.begin(), ops.end()));
            return fmt::format("the graph computes no {}{}", op, near ? "; did you mean " + *near + "?" : "");
        }
    }
    return "these ops never feed each other in this order";
}

void add_causes(Table& table, const Account& account, const analysis::PatternAccount& pattern) {
    const bool is_known = pattern.unknown.size() < pattern.matched;
    std::vector<Text> lead{
        ops_cell(pattern.pattern),
        pattern.matched == 0
            ? "no site"
            : fmt::format("{} of {}", is_known ? std::to_string(pattern.fired) : "?", pattern.matched)};
    const auto add_row = [&](const std::string& sites, const Text& cause) {
        constexpr std::size_t width = 80;
        const std::size_t cut =
            cause.content.size() > width ? cause.content.rfind(' ', width) : std::string::npos;
        table.rows.push_back({lead[0], lead[1], sites, {cause.content.substr(0, cut), cause.tone}});
        if (cut != std::string::npos) {
            table.rows.push_back({"", "", "", {cause.content.substr(cut + 1), cause.tone}});
        }
        lead = {"", ""};
    };
    for (const analysis::Refusal& refusal : pattern.refusals) {
        const std::string cause = cause_text(account.graph, refusal);
        if (refusal.is_confirmed) {
            add_row(std::to_string(refusal.sites.size()),
                    {"confirmed: " + proof_text(refusal), Tone::strong});
            add_row("", cause);
        } else {
            add_row(std::to_string(refusal.sites.size()), "inferred: " + cause);
        }
    }
    if (!pattern.unknown.empty()) {
        add_row(std::to_string(pattern.unknown.size()),
                {"unknown: neither the trace nor a replay can tell whether these fired", Tone::caution});
    }
    for (const analysis::Refusal& hazard : pattern.hazards) {
        add_row("", fmt::format("at {} of them {}", hazard.sites.size(), cause_text(account.graph, hazard)));
    }
    if (pattern.fired == pattern.matched) {
        add_row("", pattern.matched == 0 ? why_no_sites(account, pattern.pattern) : "");
    }
}

/// Fills lines up to a width.
void add_to_list(std::vector<Text>& lines, const std::string& item) {
    constexpr std::size_t width = 110;
    if (lines.empty()) {
        lines.emplace_back("Fired at every site: " + item);
    } else if (std::string& line = lines.back().content += ";"; line.size() + item.size() < width) {
        line += " " + item;
    } else {
        lines.emplace_back(item);
    }
}

void add_why_not(Document& document, const Account& account) {
    Table table{{{"why not"}, {"fired", Align::right}, {"not", Align::right}, {"cause"}}};
    std::vector<Text> everywhere;
    std::size_t left_out = 0;
    for (const analysis::PatternAccount& pattern : account.patterns) {
        if (!pattern.was_asked && pattern.fired == pattern.matched) {
            add_to_list(everywhere, fmt::format("{} ({})", ops_text(pattern.pattern), pattern.fired));
        } else if (pattern.was_asked || table.rows.size() < shown_causes) {
            add_causes(table, account, pattern);
        } else {
            ++left_out;
        }
    }
    if (left_out > 0) {
        table.rows.push_back({{fmt::format("{} more in --format json", left_out), Tone::faint}});
    }
    if (!table.rows.empty()) {
        document.emplace_back(table);
    }
    if (!everywhere.empty()) {
        document.emplace_back(Paragraph{everywhere});
    }
}

std::string opening_text(const Account& account, const analysis::Candidate& candidate) {
    const std::string example = shortened(account.graph[candidate.example].name, 28);
    switch (candidate.kind) {
    case analysis::Opening::shared_activation:
        return "one launch for all that read " + example;
    case analysis::Opening::repeated_conversion:
        return fmt::format("convert once: {} conversions, {} activations", account.products.conversions,
                           account.products.activations);
    case analysis::Opening::blocked:
        return "unblock, as at " + example;
    case analysis::Opening::chain:
        break;
    }
    return "fuse, as at " + example;
}

void add_candidates(Document& document, const Account& account) {
    Table table{{{"what to fuse next"},
                 {"sites", Align::right},
                 {account.step.launches.empty() ? "passes" : "launches", Align::right},
                 {"gain", Align::right},
                 {"to resolve", Align::right},
                 {"how"}}};
    for (const analysis::Candidate& candidate : account.candidates) {
        if (table.rows.size() < shown_candidates || candidate.was_asked) {
            table.rows.push_back(
                {ops_cell(candidate.ops),
                 std::to_string(candidate.sites),
                 std::to_string(-candidate.saving.launches),
                 candidate.gain ? range_text(*candidate.gain) : "",
                 candidate.seconds_to_resolve ? duration_text(*candidate.seconds_to_resolve) : "",
                 {opening_text(account, candidate), Tone::faint}});
        }
    }
    if (!table.rows.empty()) {
        document.emplace_back(table);
    }
}

void add_layer(Document& document, const Account& account, std::size_t layer) {
    Table table{{{fmt::format("layer {}", layer)}, {"result"}, {"µs", Align::right}, {"kernels"}}};
    for (const analysis::Group& group : groups_of_layer(account, layer)) {
        std::vector<std::string> kernels;
        kernels.reserve(group.launches.size());
        for (const std::size_t launch : group.launches) {
            kernels.push_back(short_kernel_name(account.step.launches[launch].kernel));
        }
        const bool is_timed = account.costs.total_nanoseconds() && !kernels.empty();
        table.rows.push_back(
            {ops_cell(account.graph.ops_of(group.nodes)),
             shortened(account.graph[group.nodes.back()].name, ops_width),
             is_timed ? fmt::format("{:.1f}", account.costs.nanoseconds(group.launches) / 1e3) : "",
             kernels_cell(kernels, group.basis)});
    }
    document.emplace_back(table);
}

} // namespace

Document steps_document(const Accounts& accounts, std::optional<std::size_t> layer) {
    Document document;
    const Account& base = accounts.front();
    for (const Account& account : accounts) {
        add_summary(document, account);
        if (accounts.size() == 1) {
            add_what_runs(document, account);
        } else if (&account == &base) {
            continue;
        } else {
            add_what_changed(document, base, account);
        }
        add_why_not(document, account);
        add_candidates(document, account);
        if (layer) {
            add_layer(document, account, *layer);
        }
    }
    return document;
}

} // namespace fuselab::bench
