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
struct Workload {
    std::string gpu;
    std::string model;
    Settings settings;

    auto operator<=>(const Workload&) const = default;
};

/// For each cell of the run. One that did not load does not know its GPU, and takes a neighbour's.
std::vector<Workload> workloads_of(const Run& run) {
    std::map<std::pair<std::string, Settings>, std::string> known;
    for (const Cell& cell : run.cells) {
        if (std::string gpu = gpu_of(cell); !gpu.empty()) {
            known.try_emplace({cell.host, cell.settings}, std::move(gpu));
        }
    }
    std::vector<Workload> workloads;
    for (const Cell& cell : run.cells) {
        std::string gpu = gpu_of(cell);
        if (gpu.empty() && cell.loaded.base.empty() && !cell.timed()) {
            gpu = known[{cell.host, cell.settings}];
        }
        if (gpu.empty() && names_cpu(devices_of(cell)) && run.machine.contains("cpu")) {
            gpu = "CPU " + run.machine.at("cpu");
        }
        workloads.push_back({gpu, model_text(cell), cell.settings});
    }
    return workloads;
}

/// One appearance of a patch, indexed by what it ran and what it passed.
class Evidence {
public:
    explicit Evidence(const PatchInRun& patch) : patch_(patch), workloads_(workloads_of(run())) {
        for (const Cell& cell : run().cells) {
            if (cell.arms == patch.arms) {
                by_work_.emplace(work_of(cell), &cell);
                by_workload_[workload_of(cell)].push_back(&cell);
            }
        }
        for (const Check& check : run().checks) {
            if (const Cell& cell = cell_of(check); cell.arms == patch.arms) {
                passed_[{workload_of(cell), check.kind}] |= check.status == CheckStatus::passed;
            }
        }
    }

    [[nodiscard]] const PatchInRun& patch() const { return patch_; }
    [[nodiscard]] const Run& run() const { return *patch_.run; }
    [[nodiscard]] const Cell& cell_of(const Check& check) const { return run().cells.at(check.cell - 1); }
    [[nodiscard]] const Workload& workload_of(const Cell& cell) const { return workloads_.at(cell.id - 1); }

    [[nodiscard]] bool makes_good(const Evidence& earlier, const Cell& failed) const {
        return has_cell_like(earlier, failed, [&](const Cell& own) {
            return !own.failed() && (own.timed() || !earlier.run().timing_asked);
        });
    }

    [[nodiscard]] bool makes_good(const Evidence& earlier, const Check& failed) const {
        const Workload& workload = earlier.workload_of(earlier.cell_of(failed));
        const auto again = passed_.find({workload, failed.kind});
        // An arm's exit is only recorded when it goes wrong.
        const bool passes =
            again != passed_.end() ? again->second : failed.kind == CheckKind::exit && !run().checks.empty();
        return passes && covers(earlier, earlier.by_workload_.at(workload)) &&
               check_settings(run()) == check_settings(earlier.run());
    }

    [[nodiscard]] bool makes_good(const Evidence& earlier, const ExpectationResult& failed) const {
        const auto holds = [&](const ExpectationResult& result) {
            return result.patch_arm == patch_.arms.patch && result.text == failed.text &&
                   result.status == ExpectationStatus::holds;
        };
        return std::ranges::any_of(run().expectations, holds) &&
               std::ranges::all_of(earlier.by_workload_,
                                   [&](const auto& cells) { return covers(earlier, cells.second); });
    }

private:
    /// The model, the settings and the test, on whatever GPU.
    using Work = std::tuple<std::string, Settings, std::string>;

    static Work work_of(const Cell& cell) { return {model_text(cell), cell.settings, cell.test.name()}; }

    /// An arm that never started tells no GPU, and would have failed on any.
    bool has_cell_like(const Evidence& earlier, const Cell& cell, const auto& counts) const {
        const std::string& gpu = earlier.workload_of(cell).gpu;
        const bool never_started = gpu.empty() && cell.loaded.base.empty();
        const auto [first, last] = by_work_.equal_range(work_of(cell));
        return std::any_of(first, last, [&](const auto& own) {
            return counts(*own.second) && (never_started || workload_of(*own.second).gpu == gpu);
        });
    }

    [[nodiscard]] bool covers(const Evidence& earlier, std::span<const Cell* const> cells) const {
        return std::ranges::all_of(cells, [&](const Cell* cell) {
            return has_cell_like(earlier, *cell, [](const Cell&) { return true; });
        });
    }

    PatchInRun patch_;
    std::vector<Workload> workloads_;
    std::multimap<Work, const Cell*> by_work_;
    std::map<Workload, std::vector<const Cell*>> by_workload_;
    std::map<std::pair<Workload, CheckKind>, bool> passed_;
};

/// Tells which faults of one appearance the later ones have left standing.
class Faults {
public:
    Faults(const Evidence& own, std::span<const Evidence> later) : own_(own), later_(later) {}

    [[nodiscard]] bool stands(const Check& check) const {
        return check.status == CheckStatus::failed && own_.cell_of(check).arms == own_.patch().arms &&
               !is_made_good(check);
    }

    [[nodiscard]] bool stands(const Cell& cell) const {
        return cell.arms == own_.patch().arms && cell.failures.patch && !cell.failures.base &&
               !is_made_good(cell);
    }

    [[nodiscard]] bool stands(const ExpectationResult& result) const {
        return result.patch_arm == own_.patch().arms.patch && result.status == ExpectationStatus::fails &&
               !is_made_good(result);
    }

private:
    [[nodiscard]] bool is_made_good(const auto& fault) const {
        return std::ranges::any_of(later_,
                                   [&](const Evidence& later) { return later.makes_good(own_, fault); });
    }

    const Evidence& own_;
    std::span<const Evidence> later_;
};

class Merger {
public:
    /// The newest comes first.
    void add(const Evidence& evidence, const Faults& faults) {
        const PatchInRun& patch = evidence.patch();
        const Run& run = evidence.run();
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
                ids[cell.id] = add_cell(evidence, cell, base);
            }
        }
        std::set<std::tuple<Workload, std::size_t, CheckKind>> told = told_;
        for (Check check : run.checks) {
            if (!ids.contains(check.cell)) {
                continue;
            }
            const std::tuple key(evidence.workload_of(evidence.cell_of(check)), base, check.kind);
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

    int add_cell(const Evidence& evidence, Cell cell, std::size_t base) {
        const Workload& workload = evidence.workload_of(cell);
        const auto [place, is_new] =
            places_.try_emplace({workload, cell.test.name(), base}, merged_.cells.size());
        cell.id = static_cast<int>(place->second) + 1;
        cell.arms = {base, 0};
        if (!workload.gpu.empty()) {
            cell.loaded.patch[reported::gpu.key] = workload.gpu;
        }
        if (!evidence.run().timing_asked && cell.why_not_timed.empty()) {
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
    const auto own = std::ranges::find(all, faulty);
    const Evidence evidence(faulty);
    const std::vector<Evidence> later(own == all.end() ? own : own + 1, all.end());
    const Faults faults(evidence, later);
    const auto stands = [&](const auto& finding) { return faults.stands(finding); };
    return std::ranges::none_of(faulty.run->checks, stands) &&
           std::ranges::none_of(faulty.run->cells, stands) &&
           std::ranges::none_of(faulty.run->expectations, stands);
}

Run standing_findings(std::span<const PatchInRun> all) {
    const std::vector<Evidence> evidence(all.begin(), all.end());
    Merger merger;
    for (std::size_t index = all.size(); index-- > 0;) {
        merger.add(evidence[index], Faults(evidence[index], std::span(evidence).subspan(index + 1)));
    }
    return std::move(merger).take();
}

void judge_each_patch(Store& store, std::span<Result> results) {
    std::optional<std::int64_t> id;
    std::optional<Run> run;
    struct Judged {
        Verdict verdict = Verdict::not_measured;
        bool fails_a_check = false;
    };
    std::map<std::pair<std::size_t, std::size_t>, Judged> verdicts;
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
