// Answers the requests of docs/worker-protocol.md with the embedded engine.
#pragma once

#include "bench/arms/workers/engine/load_request.hpp"

#include <nlohmann/json_fwd.hpp>

#include <optional>
#include <string>
#include <string_view>

namespace fuselab::bench {

class EngineWorker {
public:
    /// Throws a bad_input Error for an unknown fusion.
    explicit EngineWorker(EngineSwitches switches);

    /// One line of JSON in reply to another. A failure is a reply too.
    std::string answer(std::string_view line);

private:
    nlohmann::json dispatch(const nlohmann::json& request);
    nlohmann::json load(const nlohmann::json& request);
    nlohmann::json time(const nlohmann::json& request);
    nlohmann::json generate(const nlohmann::json& request);
    nlohmann::json logits(const nlohmann::json& request);
    engine::Session& session();
    void count_launches(const engine::LaunchCounts& launches);

    EngineSwitches switches_;
    std::optional<engine::Session> session_;
    std::int64_t batch_ = 1;
    std::int64_t context_ = 0;
    std::optional<MtpSpeculation> mtp_;
    engine::LaunchCounts launches_; // of timed work and cuts since the last census
};

} // namespace fuselab::bench
