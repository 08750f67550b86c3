// fuselab merge: other databases' runs into this one.
#include "bench/cli/subcommands.hpp"
#include "bench/config/values.hpp"
#include "bench/store/transfer.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <limits>

namespace fuselab::bench {
namespace {

int merge_all(const Invocation& invocation) {
    std::vector<Store> sources; // all are read before anything is written
    sources.reserve(invocation.operands.size());
    for (const std::string& file : invocation.operands) {
        sources.push_back(read_store(expand_home(file)));
    }
    Store target(invocation.database());
    Table table{{{"from"},
                 {"added", Align::right},
                 {"updated", Align::right},
                 {"already there", Align::right},
                 {"diverged", Align::right}}};
    nlohmann::ordered_json json{{"database", invocation.database().string()},
                                {"added", 0},
                                {"updated", 0},
                                {"runs", nlohmann::ordered_json::array()}};
    for (std::size_t index = 0; const std::string& file : invocation.operands) {
        const std::vector<MergedRun> runs = merge(target, sources[index++]);
        const auto count = [&](Merged outcome) {
            return std::ranges::count(runs, outcome, &MergedRun::outcome);
        };
        table.rows.push_back({file, std::to_string(count(Merged::added)),
                              std::to_string(count(Merged::updated)), std::to_string(count(Merged::present)),
                              count(Merged::diverged) == 0 ? "" : std::to_string(count(Merged::diverged))});
        json["added"] = json["added"].get<long>() + count(Merged::added);
        json["updated"] = json["updated"].get<long>() + count(Merged::updated);
        for (const MergedRun& run : runs) {
            json["runs"].push_back({{"file", file},
                                    {"source_run", run.source_id},
                                    {"run", run.id},
                                    {"outcome", name_of(run.outcome)}});
            if (run.outcome == Merged::diverged) {
                warn(fmt::format(
                    "run {} of {} is run {} here, and each was resumed by itself; both stay as they are",
                    run.source_id, file, run.id));
            } else if (run.outcome == Merged::running) {
                warn(fmt::format("run {} of {} is run {} here, which is going on; it stays as it is",
                                 run.source_id, file, run.id));
            }
        }
    }
    invocation.print({Heading{{"Merged", Tone::strong}, "into " + invocation.database().string()}, table},
                     json);
    return 0;
}

} // namespace

Subcommand merge_command() {
    return {
        .name = "merge",
        .summary = "Add the runs of other databases to this one; merging twice adds nothing",
        .examples = "  fuselab merge h100.db arc.db --db all.db",
        .operands = {"FILE", "A database, which is only read", 1, std::numeric_limits<std::size_t>::max()},
        .run = merge_all};
}

} // namespace fuselab::bench
