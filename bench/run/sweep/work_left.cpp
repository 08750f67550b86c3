#include "bench/run/sweep/work_left.hpp"

namespace fuselab::bench {

bool wants_census(const Cell& cell) {
    return !cell.failed() && !cell.census && cell.why_no_census.empty();
}

bool wants_block(const Cell& cell) {
    return !cell.failed() && cell.why_not_timed.empty() && !(cell.judgement && cell.judgement->settled);
}

std::vector<Group> groups_with_work(const Run& run, const TimingOptions& timing, const Rig& rig) {
    const auto is_done = [&](std::size_t index) {
        const Cell& cell = run.cells[index];
        const bool is_examined = cell.schedule && !wants_census(cell) && cell.checked;
        return cell.failed() || (is_examined && !(run.timing_asked && wants_block(cell)));
    };
    std::vector<Group> groups = group_cells(run, timing, rig);
    for (Group& group : groups) {
        std::erase_if(group.cells, is_done);
    }
    std::erase_if(groups, [](const Group& group) { return group.cells.empty(); });
    return groups;
}

} // namespace fuselab::bench
