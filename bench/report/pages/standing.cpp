#include "bench/report/pages/standing.hpp"

#include "bench/checks/options.hpp"
#include "bench/core/device.hpp"
#include "bench/report/wording.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

namespace fuselab::bench {
namespace {

bool load_other_files(const Arm& one, const Arm& other) {
    return std::ranges::any_of(one.files, [&](const auto& file) {
        return other.files.contains(file.first) && other.files.at(file.first) != file.second;
    });
}

std::vector<std::string> own_arguments(const Arm& arm) {
    return arm.family == Family::llama_cpp && arm.driver == Driver::worker
               ? std::vector<std::string>()
               : std::vector(arm.command.begin() + (arm.command.empty() ? 0 : 1), arm.command.end());
}

/// What its checks were told to look at, and how closely.
std::set<std::string> check_settings(const Run& run) {
    CheckOptions unused;
    const Options options = check_options(unused);
    std::set<std::string> settings;
    for (const std::string& setting : run.origin.settings) {
        const std::string_view name = setting_name(setting);
        if (name != "checks" && name != "check-seed" &&
            std::ranges::count(options, name, &Option::name) > 0) {
            settings.insert(setting);
        }
    }
    return settings;
}

/// Cells with one key share their checks. The file of a model may lie anywhere.
using Workload = std::tuple<std::string, std::string, Settings>;

Workload workload_of(const PatchInRun& patch, const Cell& cell) {
    std::string gpu = gpu_of(cell);
    if (gpu.empty() && cell.loaded.base.empty() && !cell.timed()) { // one that did not load does not know it
        const auto knows = [&](const Cell& other) {
            return other.host == cell.host && other.settings == cell.settings && !gpu_of(other).empty();
        };
        const auto found = std::ranges::find_if(patch.run->cells, knows);
        gpu = found == patch.run->cells.end() ? "" : gpu_of(*found);
    }
    if (gpu.empty() && names_cpu(devices_of(cell)) && patch.run->machine.contains("cpu")) {
        gpu = "CPU " + patch.run->machine.at("cpu");
    }
    return {gpu, model_text(cell), cell.settings};
}

/// An arm that never started tells no GPU, and would have failed on any.
bool is_same_workload(const Workload& earlier, const Workload& later, bool never_started) {
    return never_started
               ? std::tie(get<1>(earlier), get<2>(earlier)) == std::tie(get<1>(later), get<2>(later))
               : earlier == later;
}

bool has_cell_like(const PatchInRun& later, const PatchInRun& earlier, const Cell& cell, bool must_work) {
    const Workload workload = workload_of(earlier, cell);
    return std::ranges::any_of(later.run->cells, [&](const Cell& other) {
        return other.arms == later.arms && other.test == cell.test &&
               (!must_work || (!other.failed() && (other.timed() || !earlier.run->timing_asked))) &&
               is_same_workload(workload, workload_of(later, other),
                                get<0>(workload).empty() && cell.loaded.base.empty());
    });
}

bool passes_again(const PatchInRun& later, const PatchInRun& earlier, const Check& failed) {
    const Workload workload = workload_of(earlier, earlier.run->cells.at(failed.cell - 1));
    const auto is_covered = [&](const Cell& cell) {
        return cell.arms != earlier.arms || workload_of(earlier, cell) != workload ||
               has_cell_like(later, earlier, cell, false);
    };
    const auto is_that_check = [&](const Check& check) {
        const Cell& cell = later.run->cells.at(check.cell - 1);
        return check.kind == failed.kind && cell.arms == later.arms && workload_of(later, cell) == workload;
    };
    const auto has_passed = [&](const Check& check) {
        return check.status == CheckStatus::passed && is_that_check(check);
    };
    // An arm's exit is only recorded when it goes wrong.
    const bool is_silent_pass = failed.kind == CheckKind::exit && !later.run->checks.empty() &&
                                std::ranges::none_of(later.run->checks, is_that_check);
    return (is_silent_pass || std::ranges::any_of(later.run->checks, has_passed)) &&
           std::ranges::all_of(earlier.run->cells, is_covered) &&
           check_settings(*later.run) == check_settings(*earlier.run);
}

bool holds_again(const PatchInRun& later, const PatchInRun& earlier, const ExpectationResult& failed) {
    const auto is_covered = [&](const Cell& cell) {
        return cell.arms != earlier.arms || has_cell_like(later, earlier, cell, false);
    };
    return std::ranges::all_of(earlier.run->cells, is_covered) &&
           std::ranges::any_of(later.run->expectations, [&](const ExpectationResult& result) {
               return result.patch_arm == later.arms.patch && result.text == failed.text &&
                      result.status == ExpectationStatus::holds;
           });
}

/// Tells which faults of one appearance the later ones have left standing.
class Faults {
public:
    Faults(const PatchInRun& patch, std::span<const PatchInRun> all) : patch_(patch) {
        const auto own = std::ranges::find_if(
            all, [&](const PatchInRun& each) { return each.run == patch.run && each.arms == patch.arms; });
        later_ = {own == all.end() ? own : own + 1, all.end()};
    }

    [[nodiscard]] bool stands(const Check& check) const {
        return check.status == CheckStatus::failed &&
               patch_.run->cells.at(check.cell - 1).arms == patch_.arms &&
               std::ranges::none_of(
                   later_, [&](const PatchInRun& later) { return passes_again(later, patch_, check); });
    }

    [[nodiscard]] bool stands(const Cell& cell) const {
        return cell.arms == patch_.arms && cell.failures.patch && !cell.failures.base &&
               std::ranges::none_of(
                   later_, [&](const PatchInRun& later) { return has_cell_like(later, patch_, cell, true); });
    }

    [[nodiscard]] bool stands(const ExpectationResult& result) const {
        return result.patch_arm == patch_.arms.patch && result.status == ExpectationStatus::fails &&
               std::ranges::none_of(
                   later_, [&](const PatchInRun& later) { return holds_again(later, patch_, result); });
    }

private:
    const PatchInRun& patch_;
    std::span<const PatchInRun> later_;
};

class Merger {
public:
    /// The newest comes first.
    void add(const PatchInRun& patch, const Faults& faults) {
        const Run& run = *patch.run;
        if (merged_.arms.empty()) {
            merged_ = {.id = run.id,
                       .title = run.title,
                       .started = run.started,
                       .machine = run.machine,
                       .delta_percent = run.delta_percent,
                       .alpha = run.alpha,
                       .rules = run.rules,
                       .timing_asked = false,
                       .finished = run.finished,
                       .arms = {patch.arm(Side::patch)}};
        }
        merged_.timing_asked = merged_.timing_asked || run.timing_asked;
        const std::size_t base = base_of(patch);
        std::map<int, int> ids;
        for (const Cell& cell : run.cells) {
            if (cell.arms == patch.arms &&
                (!cell.failures.patch || cell.failures.base || faults.stands(cell))) {
                ids[cell.id] = add_cell(patch, cell, base);
            }
        }
        std::set<std::tuple<Workload, std::size_t, CheckKind>> told = told_;
        for (Check check : run.checks) {
            if (!ids.contains(check.cell)) {
                continue;
            }
            const std::tuple key(workload_of(patch, run.cells.at(check.cell - 1)), base, check.kind);
            if (check.status == CheckStatus::failed ? faults.stands(check) : !told.contains(key)) {
                check.cell = ids.at(check.cell);
                merged_.checks.push_back(check);
                told_.insert(key);
            }
        }
        for (ExpectationResult result : run.expectations) {
            const bool is_new =
                std::ranges::count(merged_.expectations, result.text, &ExpectationResult::text) == 0;
            if (result.status == ExpectationStatus::fails ? faults.stands(result)
                                                          : is_new && result.patch_arm == patch.arms.patch) {
                result.patch_arm = 0;
                merged_.expectations.push_back(result);
            }
        }
    }

    Run take() && {
        if (std::ranges::any_of(merged_.cells, [](const Cell& cell) { return cell.census.has_value(); })) {
            std::ranges::for_each(merged_.cells, [](Cell& cell) { cell.why_no_census.clear(); });
        }
        return std::move(merged_);
    }

private:
    std::size_t base_of(const PatchInRun& patch) {
        const PatchInRun as_patch{patch.run, {patch.arms.base, patch.arms.base}};
        const auto known = std::ranges::find_if(
            bases_, [&](const PatchInRun& base) { return is_same_patch(base, as_patch); });
        const auto index = static_cast<std::size_t>(known - bases_.begin());
        if (known == bases_.end()) {
            bases_.push_back(as_patch);
            merged_.arms.push_back(patch.arm(Side::base));
        }
        return index + 1;
    }

    /// A fault says the most, and a decided speed more than an undecided one.
    static int weight_of(const Cell& cell) {
        if (cell.failures.patch && !cell.failures.base) {
            return 3;
        }
        return !cell.timed() ? 0 : cell.judgement->verdict == Verdict::inconclusive ? 1 : 2;
    }

    int add_cell(const PatchInRun& patch, Cell cell, std::size_t base) {
        const auto [place, is_new] =
            places_.try_emplace({workload_of(patch, cell), cell.test.name(), base}, merged_.cells.size());
        cell.id = static_cast<int>(place->second) + 1;
        cell.arms = {base, 0};
        if (const std::string& gpu = get<0>(get<0>(place->first)); !gpu.empty()) {
            cell.loaded.patch[reported::gpu.key] = gpu;
        }
        if (!patch.run->timing_asked && cell.why_not_timed.empty()) {
            cell.why_not_timed = "not timed";
        }
        Cell& kept = is_new ? merged_.cells.emplace_back(cell) : merged_.cells[place->second];
        const std::optional<Both<Census>> census = kept.census ? kept.census : cell.census;
        if (weight_of(cell) > weight_of(kept)) {
            kept = cell;
        }
        kept.census = census;
        return kept.id;
    }

    Run merged_;
    std::vector<PatchInRun> bases_;
    std::map<std::tuple<Workload, std::string, std::size_t>, std::size_t> places_;
    std::set<std::tuple<Workload, std::size_t, CheckKind>> told_;
};

} // namespace

bool is_same_patch(const PatchInRun& one, const PatchInRun& other) {
    const Arm& ours = one.arm(Side::patch);
    const Arm& theirs = other.arm(Side::patch);
    if (ours.environment != theirs.environment || own_arguments(ours) != own_arguments(theirs)) {
        return false;
    }
    if (ours.facts.contains("tree") && theirs.facts.contains("tree")) {
        return ours.fact("tree") == theirs.fact("tree");
    }
    // A build folder's commit says nothing of edits since, but its files do, on one machine.
    const bool is_one_machine = one.run->machine.contains("host") && other.run->machine.contains("host") &&
                                one.run->machine.at("host") == other.run->machine.at("host");
    return ours.fact("commit") == theirs.fact("commit") && ours.text == theirs.text &&
           !((is_one_machine || ours.fact("commit").empty()) && load_other_files(ours, theirs));
}

std::vector<std::int64_t> runs_that_may_hold(Store& store, const Arm& patch) {
    ResultFilter narrowed;
    narrowed.arm = patch.fact("commit");
    narrowed.branch = narrowed.arm.empty() ? patch.text : "";
    return ids_of(find_runs(store.database(), narrowed));
}

std::vector<PatchInRun> appearances(const PatchInRun& patch, std::span<const Run* const> runs) {
    std::vector<PatchInRun> found;
    for (const Run* run : runs) {
        for (const Both<std::size_t>& pair : pairs_of(*run)) {
            if (is_same_patch(patch, {run, pair})) {
                found.push_back({run, pair});
            }
        }
    }
    std::ranges::stable_sort(
        found, {}, [](const PatchInRun& each) { return std::tie(each.run->started, each.run->id); });
    return found;
}

bool is_made_good(const PatchInRun& faulty, std::span<const PatchInRun> all) {
    const Faults faults(faulty, all);
    const auto stands = [&](const auto& finding) { return faults.stands(finding); };
    return std::ranges::none_of(faulty.run->checks, stands) &&
           std::ranges::none_of(faulty.run->cells, stands) &&
           std::ranges::none_of(faulty.run->expectations, stands);
}

Run standing_findings(std::span<const PatchInRun> all) {
    Merger merger;
    for (std::size_t index = all.size(); index-- > 0;) {
        merger.add(all[index], Faults(all[index], all));
    }
    return std::move(merger).take();
}

void judge_each_patch(Store& store, std::span<Result> results) {
    std::optional<std::int64_t> id;
    std::optional<Run> run;
    std::map<std::pair<std::size_t, std::size_t>, std::pair<Verdict, bool>>
        verdicts; // and whether a check fails
    for (Result& result : results) {
        if (std::exchange(id, result.run) != result.run) {
            const bool is_plain =
                result.run_verdict != Verdict::wrong && result.run_verdict != Verdict::broken &&
                store.database().integer("SELECT count(*) FROM arms WHERE run = ?", {result.run}) <= 2;
            run = is_plain ? std::nullopt : std::optional(store.load(result.run));
            verdicts.clear();
        }
        if (!run) {
            continue;
        }
        const PatchInRun patch{&*run, run->cells.at(result.cell - 1).arms};
        const auto [verdict, is_new] = verdicts.try_emplace({patch.arms.base, patch.arms.patch});
        auto& [patch_verdict, fails_a_check] = verdict->second;
        if (is_new) {
            patch_verdict = verdict_of(standing_findings({&patch, 1}));
            fails_a_check = std::ranges::any_of(run->checks, [&](const Check& check) {
                return check.status == CheckStatus::failed &&
                       run->cells.at(check.cell - 1).arms == patch.arms;
            });
        }
        result.patch_verdict = patch_verdict;
        if (result.speed && fails_a_check) {
            result.speed->verdict = result.patch_verdict;
            result.speed->below_delta = false;
        }
    }
}

} // namespace fuselab::bench
