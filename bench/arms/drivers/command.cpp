#include "bench/arms/drivers/arm_process.hpp"
#include "bench/arms/drivers/drivers.hpp"

namespace fuselab::bench {
namespace {

class CommandSession final : public OneShotSession {
public:
    using OneShotSession::OneShotSession;

    Outcome<double> time(const Work& /*work*/) override {
        const Outcome<Captured> result = run();
        if (!result) {
            return result.failure();
        }
        return result->exit.seconds;
    }
};

} // namespace

std::unique_ptr<Session> start_command(const Arm& arm, const Load& load) {
    return std::make_unique<CommandSession>(arm, load);
}

} // namespace fuselab::bench
