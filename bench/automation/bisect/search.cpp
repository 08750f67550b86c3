#include "bench/automation/bisect/search.hpp"

#include <numeric>
#include <vector>

namespace fuselab::bench::bisect {

Boundary search(std::size_t count, const std::function<Mark(std::size_t place)>& try_commit) {
    Boundary boundary{0, count - 1};
    std::vector<std::size_t> untried(count - 2);
    std::iota(untried.begin(), untried.end(), 1);
    // Commits that do not build come in stretches. After a skip the next try is a quarter further on, and not
    // its neighbour, so that a stretch is walked only when the boundary lies at it.
    std::size_t skips = 0;
    while (!untried.empty()) {
        constexpr std::array<std::size_t, 3> quarters{2, 1, 3};
        const auto place =
            untried.begin() + static_cast<std::ptrdiff_t>(untried.size() * quarters.at(skips % 3) / 4);
        const Mark mark = try_commit(*place);
        skips = mark == Mark::skipped ? skips + 1 : 0;
        if (mark == Mark::good) {
            boundary.last_good = *place;
        } else if (mark == Mark::bad) {
            boundary.first_bad = *place;
        }
        untried.erase(mark == Mark::good ? untried.begin() : place,
                      mark == Mark::bad ? untried.end() : place + 1);
    }
    return boundary;
}

} // namespace fuselab::bench::bisect
