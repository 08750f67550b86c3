#include "bench/arms/drivers/drivers.hpp"

#include "bench/arms/drivers/llama_server.hpp"
#include "bench/arms/drivers/server_scenario.hpp"

namespace fuselab::bench {
namespace {

class FailedSession final : public Session {
public:
    explicit FailedSession(Failure failure) : failure_(std::move(failure)) {}

    Outcome<Properties> loaded() override { return failure_; }
    Outcome<double> time(const Work& /*work*/) override { return failure_; }

private:
    Failure failure_;
};

std::unique_ptr<Session> start_by_driver(const Arm& arm, const Load& load) {
    if (server_scenario(load.settings)) {
        return start_server(arm, load);
    }
    switch (arm.driver) {
    case Driver::llama_bench:
        return start_llama_bench(arm, load);
    case Driver::command:
        return start_command(arm, load);
    case Driver::gbench:
        return start_gbench(arm, load);
    case Driver::operators:
        return start_operator_timing(arm, load);
    case Driver::worker:
        break;
    }
    return start_worker(arm, load);
}

} // namespace

std::unique_ptr<ServerSession> start_server(const Arm& arm, const Load& load) {
    return arm.family == Family::engine ? start_worker(arm, load) : start_llama_server(arm, load);
}

std::unique_ptr<Session> start_session(const Arm& arm, const Load& load) {
    if (arm.build_failure) {
        return std::make_unique<FailedSession>(*arm.build_failure);
    }
    try {
        return start_by_driver(arm, load);
    } catch (const Error& error) {
        return std::make_unique<FailedSession>(Failure{Status::crashed, error.what()});
    }
}

} // namespace fuselab::bench
