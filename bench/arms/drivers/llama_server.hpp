// Drives an arm's llama-server on loopback, for cells that have a ServerScenario.
#pragma once

#include "bench/arms/drivers/session.hpp"

#include <nlohmann/json_fwd.hpp>

#include <memory>
#include <span>
#include <vector>

namespace fuselab::bench {

struct Completion {
    std::vector<Token> tokens;
    std::vector<Token> banned; // the end-of-text tokens, which it was told not to choose
    double seconds_per_token = 0;
    std::int64_t drafted = 0;
    std::int64_t accepted = 0;
};

/// Of what /completion answers. Throws for any other JSON.
Completion completion_of(const nlohmann::json& reply);

/// Its `time` is the server's own decode time for one request, while every slot has one.
class ServerSession : public Session {
public:
    /// Greedy, with as many requests at once as there are slots.
    virtual Outcome<std::vector<Completion>> complete(std::span<const std::vector<Token>> prompts,
                                                      int tokens) = 0;
};

/// Never null: a failed start shows in loaded().
std::unique_ptr<ServerSession> start_llama_server(const Arm& arm, const Load& load);

/// After the depth.
inline constexpr int served_prompt_tokens = 32;

/// A pattern that repeats, which a trained model continues and so gives n-gram speculation something to
/// draft.
std::vector<Token> served_prompt(std::uint64_t seed, int depth, std::int64_t vocab);

} // namespace fuselab::bench
