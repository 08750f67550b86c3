#include "bench/run/fleet/subrun.hpp"

#include "engine/base/error.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

void absorb_cell(Cell& cell, Cell news, const std::string& host) {
    news.id = cell.id;
    news.host = host;
    news.judgement = news.blocks.empty() ? cell.judgement : news.judgement;
    news.blocks.insert(news.blocks.begin(), cell.blocks.begin(), cell.blocks.end());
    cell = std::move(news);
}

/// Machines may differ in their system's libraries, but hardly on purpose in an arm's own files.
void absorb_files(Run& run, Arm& arm, const Arm& news, const std::string& host) {
    for (const auto& [path, sum] : news.files) {
        const bool differs = arm.files.emplace(path, sum).first->second != sum;
        const bool is_own = std::ranges::count(arm.command, path) > 0 ||
                            (!arm.folder.empty() && path.starts_with(arm.folder + "/"));
        if (differs && is_own) {
            run.add_warning(
                fmt::format("{} on {} is not the same file as elsewhere in this run", path, host));
        }
    }
}

} // namespace

Run make_subrun(const Run& run, std::span<const std::size_t> cells) {
    Run subrun{.started = run.started, .machine = run.machine, .origin = run.origin, .arms = run.arms};
    subrun.alpha = run.alpha * static_cast<double>(cells.size()) / static_cast<double>(run.cells.size());
    for (const std::size_t index : cells) {
        Cell& cell = subrun.cells.emplace_back(run.cells[index]);
        cell.id = static_cast<int>(subrun.cells.size());
        for (const Check& check : run.checks) {
            if (check.cell == run.cells[index].id) {
                subrun.checks.emplace_back(check).cell = cell.id;
            }
        }
    }
    return subrun;
}

Reporter::Reporter(const Run& subrun) {
    for (const Cell& cell : subrun.cells) {
        sent_blocks_.push_back(cell.blocks.size());
    }
}

Run Reporter::report(Run subrun) {
    for (std::size_t index = 0; Cell& cell : subrun.cells) {
        const std::size_t sent = std::exchange(sent_blocks_.at(index++), cell.blocks.size());
        cell.blocks.erase(cell.blocks.begin(), cell.blocks.begin() + static_cast<std::ptrdiff_t>(sent));
    }
    return subrun;
}

void absorb(Run& run, std::span<const std::size_t> cells, const Run& report, const std::string& host) {
    if (report.cells.size() != cells.size() || report.arms.size() != run.arms.size()) {
        throw Error(ErrorKind::bad_input, "it reported on other cells than it was sent");
    }
    for (std::size_t i = 0; i < cells.size(); ++i) {
        Cell& cell = run.cells[cells[i]];
        absorb_cell(cell, report.cells[i], host);
        for (const Check& check : report.checks) {
            if (check.cell != report.cells[i].id) {
                continue;
            }
            const auto known = std::ranges::find_if( // that of the timed work grows with each report
                run.checks,
                [&](const Check& each) { return each.cell == cell.id && each.kind == check.kind; });
            (known == run.checks.end() ? run.checks.emplace_back(check) : * known = check).cell = cell.id;
        }
    }
    for (std::size_t arm = 0; arm < run.arms.size(); ++arm) {
        absorb_files(run, run.arms[arm], report.arms[arm], host);
    }
    run.origin.files_by_host.insert(report.origin.files_by_host.begin(), report.origin.files_by_host.end());
    for (const std::string& warning : report.warnings) {
        run.add_warning(fmt::format("on {}: {}", host, warning));
    }
}

} // namespace fuselab::bench
