#include "bench/run/resume.hpp"

#include "bench/config/values.hpp"
#include "bench/run/comparison.hpp"
#include "bench/store/lookups.hpp"
#include "bench/store/run_claim.hpp"
#include "bench/store/store.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

using Words = std::vector<std::string>;

/// Whether it only says how long, and where, the same evidence is gathered.
bool is_budget(const std::string& setting) {
    constexpr std::array names{"time", "max-blocks", "precision",  "timeout",       "wait",
                               "on",   "parallel",   "ssh-option", "sbatch-option", "remote-program"};
    return std::ranges::count(names, setting_name(setting)) > 0;
}

/// In one order, whether they came from flags or from a profile.
Words essentials(const Words& settings) {
    std::multimap<std::string_view, std::string> by_name; // which keeps the order of a repeated one
    for (const std::string& setting : settings) {
        if (!is_budget(setting)) {
            by_name.emplace(setting_name(setting), setting);
        }
    }
    Words sorted;
    std::ranges::transform(by_name, std::back_inserter(sorted),
                           [](const auto& entry) { return entry.second; });
    return sorted;
}

/// The last that was asked for in these words, and rather in this folder than in another; or else the last of
/// all.
std::optional<std::int64_t> last_run_like(const Words& wanted, Database& database) {
    std::optional<std::int64_t> last;
    for (const AskedRun& run : asked_runs(database, std::filesystem::current_path())) {
        if (!wanted.empty() && essentials(run.settings) == wanted) {
            return run.id;
        }
        last = std::max(last, std::optional(run.id));
    }
    return last;
}

void require_same_request(const Words& wanted, const Run& run) {
    const Words stored = essentials(run.origin.settings);
    if (wanted.empty() || wanted == stored) {
        return;
    }
    const auto is_new = [&](const std::string& setting) { return std::ranges::count(stored, setting) == 0; };
    const auto typed = std::ranges::find_if(wanted, is_new);
    const auto [ours, theirs] = std::ranges::mismatch(wanted, stored);
    const std::string& changed = typed != wanted.end() ? *typed : theirs != stored.end() ? *theirs : *ours;
    throw Error(ErrorKind::bad_input,
                fmt::format("run {} was started with other settings: --{} has changed", run.id,
                            setting_name(changed)),
                "give --resume alone to go on as before, or leave it out for a new run");
}

void take_budget(Words& stored, Words given) {
    std::erase_if(given, std::not_fn(is_budget));
    std::erase_if(stored, [&](const std::string& setting) {
        return std::ranges::count(given, setting_name(setting), setting_name) > 0;
    });
    std::ranges::move(given, std::back_inserter(stored));
}

void enter_folder_of(const Run& run) {
    if (run.origin.folder.empty()) {
        throw Error(ErrorKind::bad_input, fmt::format("run {} does not record how it was started", run.id));
    }
    std::error_code error;
    std::filesystem::current_path(run.origin.folder, error);
    if (error) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("run {} was started in {}: {}", run.id, run.origin.folder, error.message()));
    }
}

} // namespace

std::optional<Run> resume(const std::string& which, const RunContext& context) {
    const std::filesystem::path database = absolute(context.database);
    const Words given = run_settings(context.settings);
    const Words wanted = essentials(given);
    if (wanted.empty() && !exists(database)) {
        throw Error(ErrorKind::bad_input, "there is no run to resume in " + database.string());
    }
    Store store(database);
    const std::optional<std::int64_t> id =
        which == "last" ? last_run_like(wanted, store.database()) : parse_integer(which, 1);
    if (!id && !wanted.empty()) {
        return std::nullopt;
    }
    const RunClaim claim(database, id.value_or(0));
    Run run = store.load(id);
    require_same_request(wanted, run);
    take_budget(run.origin.settings, given);
    enter_folder_of(run);
    return resume_comparison(std::move(run), database);
}

} // namespace fuselab::bench
