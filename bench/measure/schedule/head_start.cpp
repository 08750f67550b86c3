#include "bench/measure/schedule/head_start.hpp"

#include <algorithm>

namespace fuselab::bench {

void HeadStart::add(const Arm& arm, const Load& load) {
    std::unique_ptr<Session> session = start_(arm, load);
    std::future<Outcome<Properties>> loaded = std::async(std::launch::async, &Session::loaded, session.get());
    waiting_.push_back({&arm, load.context, std::move(session), std::move(loaded)});
}

std::unique_ptr<Session> HeadStart::take(const Arm& arm, const Load& load) {
    const auto found = std::ranges::find_if(
        waiting_, [&](const Waiting& each) { return each.arm == &arm && each.context == load.context; });
    if (found != waiting_.end()) {
        Waiting taken = std::move(*found);
        waiting_.erase(found);
        if (const Outcome<Properties> loaded = taken.loaded.get();
            loaded || !may_be_crowding(loaded.failure())) {
            return std::move(taken.session);
        }
    }
    return start_(arm, load);
}

int HeadStart::count(const Arm& arm) const {
    return static_cast<int>(std::ranges::count(waiting_, &arm, &Waiting::arm));
}

void HeadStart::await_loads() const {
    for (const Waiting& each : waiting_) {
        each.loaded.wait();
    }
}

void HeadStart::clear() {
    await_loads();
    for (const Waiting& each : waiting_) {
        each.session->dismiss();
    }
    waiting_.clear();
}

} // namespace fuselab::bench
