// The engine's front door: one model, one sequence. Token ids go in and logits come out.
#pragma once

#include "engine/runtime/drafter.hpp"

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>

namespace fuselab::engine {

struct Settings {
    Layout layout;
    std::int64_t micro_batch = 512;  // the most tokens in one evaluation
    std::string fusions = "default"; // or "none", "all", "a,b", "all,-a"
};

/// A model file, and the model in it laid out by the settings.
struct ModelFile {
    /// Throws an Error that names the setting at fault, or the file.
    ModelFile(const std::filesystem::path& path, const Settings& settings, std::size_t devices);

    GgufFile file;
    Model model;
};

/// The batches for which a session makes room when it starts: a decoded token and a whole micro-batch.
std::vector<Batch> usual_batches(const Settings& settings);

/// Logits are not copied: they are valid until the session is next used. A call that is refused leaves the
/// position as it was.
class Session {
public:
    explicit Session(const std::filesystem::path& model, const Settings& settings = {},
                     Hardware hardware = open_hardware());
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;

    /// Appends the tokens, a micro-batch at a time, and returns the last one's logits.
    std::span<const float> prefill(std::span<const Token> tokens);

    /// The same, handing over the logits of every token: a row for each, a micro-batch at a time.
    void prefill(std::span<const Token> tokens, const std::function<void(std::span<const float> rows)>& take);

    /// The same, with no logits.
    void fill(std::span<const Token> tokens);

    std::span<const float> decode(Token token) { return prefill({&token, 1}); }

    /// Appends at most a micro-batch, with the stream replaced at each cut by these rows, one for each token.
    /// The MTP block does not follow it, so nothing can be drafted until the session is rewound to 0.
    Results evaluate_in_pieces(std::span<const Token> tokens, Logits logits, Cuts cuts,
                               std::span<const float> replacement);

    [[nodiscard]] std::int64_t micro_batch() const { return settings_.micro_batch; }

    /// Forgets the tokens from `position` on. A recurrent state cannot be unwound, so the tokens since the
    /// last state that is still held are evaluated again: none for position 0, for a checkpoint, or within
    /// the tokens just verified.
    void rewind(std::int64_t position);

    /// Holds the present state for rewind(). It copies nothing. Beyond Layout::checkpoints the oldest is let
    /// go.
    void checkpoint() { sequence_.checkpoint(); }

    /// The MTP block's guesses at the `count` tokens after `next`. It appends nothing.
    std::span<const Token> draft(Token next, std::int64_t count);

    /// Appends up to Layout::verified_tokens(), and returns the greedy choice after each.
    std::span<const Token> verify(std::span<const Token> tokens);

    /// Compiles now all that draft() and verify() can need, and brings the MTP block up to date.
    void prepare_drafts();

    /// Compiles now what a prefill of this many tokens would compile when first called; 1 stands for decode.
    void prepare(std::int64_t tokens);

    /// Fused, and valid until the session is next used.
    const Graph& decode_graph() { return programs_.graph_for({.tokens = 1}); }

    /// Since the last call.
    LaunchCounts take_launches() { return programs_.take_launches(); }

    [[nodiscard]] std::int64_t position() const { return sequence_.position(); }
    [[nodiscard]] const Layout& layout() const { return settings_.layout; }
    [[nodiscard]] const Model& model() const { return source_.model; }
    [[nodiscard]] const Metadata& metadata() const { return source_.file.metadata(); }
    [[nodiscard]] const Hardware& hardware() const { return hardware_; }
    [[nodiscard]] const Footprint& footprint() const { return programs_.footprint(); }

private:
    void check(std::span<const Token> tokens) const;
    Drafter& drafter();
    Results advance(std::span<const Token> tokens, Batch batch);
    std::span<const float> advance(std::span<const Token> tokens, Logits logits);
    /// Runs all but the last micro-batch without logits, and returns the tokens of that one.
    std::span<const Token> lead_up(std::span<const Token> tokens);

    Settings settings_;
    Hardware hardware_;
    ModelFile source_;
    ProgramCache programs_;
    Sequence sequence_;
    std::optional<Drafter> drafter_;
    std::vector<float> kept_logits_; // while the MTP block catches up with a prompt
};

} // namespace fuselab::engine
