// Arms that are started before their turn. Loading takes a GPU's host and its bus, and so costs next to
// nothing beside work that is not timed.
#pragma once

#include "bench/arms/drivers/session.hpp"

#include <future>
#include <list>
#include <memory>

namespace fuselab::bench {

/// Among many starts, a lack of memory or of time may be the crowd's fault.
inline bool may_be_crowding(const Failure& failure) {
    return failure.status == Status::out_of_memory || failure.status == Status::timeout;
}

class HeadStart {
public:
    explicit HeadStart(StartSession start) : start_(std::move(start)) {}
    HeadStart(const HeadStart&) = delete;
    HeadStart& operator=(const HeadStart&) = delete;
    ~HeadStart() { clear(); }

    /// The arm must stay where it is: it is known by its address.
    void add(const Arm& arm, const Load& load);

    /// The oldest such start, or a fresh one, which also replaces one that may have been crowded out.
    std::unique_ptr<Session> take(const Arm& arm, const Load& load);

    [[nodiscard]] int count(const Arm& arm) const;

    /// Returns once none is loading.
    void await_loads() const;

    /// Ends all that wait.
    void clear();

private:
    struct Waiting {
        const Arm* arm;
        int context;
        std::unique_ptr<Session> session;
        std::future<Outcome<Properties>> loaded; // by a thread that reads its log meanwhile
    };

    StartSession start_;
    std::list<Waiting> waiting_;
};

} // namespace fuselab::bench
