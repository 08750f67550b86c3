#include "bench/measure/schedule/group.hpp"

#include "bench/system/model_parts.hpp"

#include <algorithm>
#include <filesystem>
#include <future>

namespace fuselab::bench {

std::int64_t Group::model_bytes() const {
    return static_cast<std::int64_t>(model_file_bytes(load.model).value_or(0));
}

std::vector<Group> group_cells(const Run& run, const TimingOptions& timing, const Rig& rig) {
    std::vector<Group> groups;
    std::map<std::pair<std::string, Settings>, std::size_t> newest_group;
    const auto has_room = [&](const Group& group, std::size_t cell) {
        std::vector<std::size_t> cells = group.cells;
        cells.push_back(cell);
        return std::ssize(arms_of(run, cells)) <= timing.resident_arms;
    };
    for (std::size_t index = 0; index < run.cells.size(); ++index) {
        const Cell& cell = run.cells[index];
        auto [newest, is_first] = newest_group.try_emplace({cell.model, cell.settings});
        if (is_first || !has_room(groups[newest->second], index)) {
            newest->second = groups.size();
            groups.push_back({.load = {.model = cell.model.empty() ? "" : rig.model_file(cell.model),
                                       .settings = cell.settings,
                                       .timeout_seconds = timing.request_timeout_seconds()}});
        }
        Group& group = groups[newest->second];
        group.cells.push_back(index);
        group.load.context = std::max(group.load.context, cell.context());
    }
    return groups;
}

std::vector<std::size_t> working_cells(const Run& run, const Group& group) {
    std::vector<std::size_t> cells = group.cells;
    std::erase_if(cells, [&](std::size_t index) { return run.cells[index].failed(); });
    return cells;
}

std::vector<std::size_t> arms_of(const Run& run, std::span<const std::size_t> cells, Side first) {
    std::vector<std::size_t> arms;
    for (const Side side : {first, other(first)}) {
        for (const std::size_t index : cells) {
            if (const std::size_t arm = run.cells[index].arms[side]; std::ranges::count(arms, arm) == 0) {
                arms.push_back(arm);
            }
        }
    }
    return arms;
}

std::optional<Side> side_in(const Cell& cell, std::size_t arm) {
    if (cell.arms.base == arm) {
        return Side::base;
    }
    return cell.arms.patch == arm ? std::optional(Side::patch) : std::nullopt;
}

void Sessions::end(std::size_t arm) {
    sessions_.at(arm)->dismiss();
    drop(arm);
}

void Sessions::dismiss() {
    for (const auto& [arm, session] : sessions_) {
        session->dismiss();
    }
}

void await_loads(std::span<Sessions> starts) {
    std::vector<std::future<Outcome<Properties>>> replies;
    for (const Sessions& start : starts) {
        for (const auto& [arm, session] : start.sessions_) {
            replies.push_back(std::async(std::launch::async, &Session::loaded, session.get()));
        }
    }
    for (auto& reply : replies) {
        [[maybe_unused]] const Outcome<Properties> kept_by_the_session = reply.get();
    }
}

} // namespace fuselab::bench
