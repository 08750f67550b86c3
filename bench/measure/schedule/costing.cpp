#include "bench/measure/schedule/costing.hpp"

#include "bench/measure/schedule/group.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace fuselab::bench {
namespace {

/// Memory as it stood after so many requests.
struct Level {
    int requests = 0;
    std::optional<std::int64_t> host_bytes;
    std::optional<std::int64_t> device_bytes;
};

Level level_of(Session& session, const Devices& cards, int requests) {
    const std::vector<std::int64_t> used = used_memory_of(cards);
    return {requests, session.usage().private_bytes,
            used.empty() ? std::nullopt : std::optional(std::reduce(used.begin(), used.end()))};
}

/// A leak shows in both halves. A buffer that is made once, or an allocator's small step, is none.
std::optional<double> growth_per_request(const std::array<Level, 3>& levels,
                                         std::optional<std::int64_t> Level::* bytes) {
    if (!std::ranges::all_of(levels, [&](const Level& level) { return (level.*bytes).has_value(); })) {
        return std::nullopt;
    }
    constexpr std::int64_t smallest_step = 256 << 10;
    const std::int64_t early = *(levels[1].*bytes) - *(levels[0].*bytes);
    const std::int64_t late = *(levels[2].*bytes) - *(levels[1].*bytes);
    return std::min(early, late) < smallest_step ? 0 : static_cast<double>(early + late) / levels[2].requests;
}

} // namespace

std::vector<std::int64_t> used_memory_of(const Devices& cards) {
    std::vector<std::int64_t> used;
    for (const auto& card : cards) {
        const std::optional<std::int64_t> bytes = card->used_memory_bytes();
        if (!bytes) {
            return {};
        }
        used.push_back(*bytes);
    }
    return used;
}

Outcome<ArmCosts> costs_of_repeating(Session& session, const Work& work, const Devices& cards,
                                     const Rig& rig) {
    int requests = 0;
    std::optional<Failure> failure;
    const auto repeat = [&](double seconds, int most) {
        const double end = rig.seconds() + seconds;
        for (int done = 0; !failure && done < most && (done == 0 || rig.seconds() < end);
             ++done, ++requests) {
            if (const Outcome<double> reply = session.time(work); !reply) {
                failure = reply.failure();
            }
        }
    };
    constexpr double leak_seconds = 0.15; // either this or the next is enough for a half
    constexpr int leak_requests = 16;
    constexpr double metered_seconds = 0.45; // some four steps of an H100's counter
    constexpr int metered_requests = 2048;

    std::array<Level, 3> levels{level_of(session, cards, 0)};
    repeat(leak_seconds, leak_requests);
    levels[1] = level_of(session, cards, requests);
    ArmCosts costs;
    if (cards.empty() || !cards.front()->energy_joules()) {
        repeat(leak_seconds, leak_requests);
    } else {
        double seconds = 0;
        const std::optional<double> watts = rig.watts_during(cards, [&] {
            const double begun = rig.seconds();
            repeat(metered_seconds, metered_requests);
            seconds = rig.seconds() - begun;
        });
        const double tokens = static_cast<double>(requests - levels[1].requests) * work.test.tokens();
        raise_cost(costs, CostKind::energy, watts ? std::optional(*watts * seconds / tokens) : std::nullopt);
    }
    if (failure) {
        return *failure;
    }
    levels[2] = level_of(session, cards, requests);
    raise_cost(costs, CostKind::host_growth, growth_per_request(levels, &Level::host_bytes));
    raise_cost(costs, CostKind::device_growth, growth_per_request(levels, &Level::device_bytes));
    return costs;
}

void note_host_memory(Run& run, std::span<const std::size_t> cells, std::size_t arm, Session& session) {
    const std::optional<std::int64_t> peak_bytes = session.usage().peak_bytes;
    for (const std::size_t index : cells) {
        if (const std::optional<Side> side = side_in(run.cells[index], arm)) {
            raise_cost(run.cells[index].costs[*side], CostKind::host_memory, peak_bytes);
        }
    }
}

} // namespace fuselab::bench
