#include "bench/run/sweep/checking.hpp"

#include <algorithm>
#include <map>
#include <ranges>

namespace fuselab::bench {

bool Checking::start_ahead(const Group& group) {
    const std::vector<std::vector<Cell>> unchecked = unchecked_by_pair(group);
    if (unchecked.empty()) {
        return false;
    }
    const CheckTarget target = target_of(group, unchecked.front());
    const std::optional<Load> load = rig_.check_load(target);
    constexpr int most_further_positions = 1024;
    if (!load || load->context > group.load.context + most_further_positions) {
        return false;
    }
    ahead_.add(target.patch, *load);
    ahead_.add(target.base, *load);
    return true;
}

void Checking::check(const Group& group) {
    for (const std::vector<Cell>& cells : unchecked_by_pair(group)) {
        std::ranges::move(rig_.check(target_of(group, cells)), std::back_inserter(run_.checks));
        for (const Cell& cell : cells) {
            run_.cells.at(cell.id - 1).checked = true;
        }
    }
    ahead_.clear();
}

void Checking::check_timed(const Group& group, const TimedSamples& samples) {
    for (const auto& [index, of_cell] : samples) {
        const Cell& cell = run_.cells[index];
        std::vector<Cell> alike;
        std::ranges::copy_if(run_.cells, std::back_inserter(alike),
                             [&](const Cell& other) { return other.setup() == cell.setup(); });
        rig_.check_timed(run_.checks, target_of(group, alike), cell, of_cell);
    }
}

std::vector<std::vector<Cell>> Checking::unchecked_by_pair(const Group& group) const {
    std::map<std::pair<std::size_t, std::size_t>, std::vector<Cell>> by_pair;
    for (const std::size_t index : working_cells(run_, group)) {
        if (const Cell& cell = run_.cells[index]; !cell.checked) {
            by_pair[{cell.arms.base, cell.arms.patch}].push_back(cell);
        }
    }
    std::vector<std::vector<Cell>> cells;
    std::ranges::move(by_pair | std::views::values, std::back_inserter(cells));
    return cells;
}

CheckTarget Checking::target_of(const Group& group, std::span<const Cell> cells) {
    return {.base = run_.arm(cells.front(), Side::base),
            .patch = run_.arm(cells.front(), Side::patch),
            .load = group.load,
            .cells = cells,
            .one_at_a_time = group.schedule == Schedule::launch,
            .start = std::bind_front(&HeadStart::take, &ahead_),
            .make_room = make_room_};
}

} // namespace fuselab::bench
