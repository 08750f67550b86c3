#include "engine/runtime/session.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace fuselab::engine {
namespace {

/// Beyond this a position is no longer exact as an f32, in which RoPE takes it.
constexpr std::int64_t longest_context = std::int64_t{1} << 24;

constexpr std::int64_t most_checkpoints = 1024;

Model lay_out(const std::filesystem::path& path, const GgufFile& file, const Settings& settings,
              std::size_t devices) {
    if (settings.layout.context < 1 || settings.layout.context > longest_context) {
        throw Error(ErrorKind::bad_input, fmt::format("the context can be 1 to {} positions, not {}",
                                                      longest_context, settings.layout.context));
    }
    if (settings.micro_batch < 1) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("a micro-batch cannot be {} tokens", settings.micro_batch));
    }
    if (settings.layout.checkpoints < 0 || settings.layout.checkpoints > most_checkpoints) {
        throw Error(ErrorKind::bad_input, fmt::format("there can be 0 to {} checkpoints, not {}",
                                                      most_checkpoints, settings.layout.checkpoints));
    }
    if (settings.layout.draft_depth < 0 || settings.layout.draft_depth > longest_context) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("cannot draft {} tokens at a time", settings.layout.draft_depth));
    }
    shares_of(settings.layout.split, devices); // here, so that a wrong split is not blamed on the file
    try {
        return lay_out_model(file, settings.layout, devices);
    } catch (const Error& error) {
        throw error.within(path.string());
    }
}

Batch verifying(std::int64_t tokens) {
    return {.tokens = tokens, .logits = Logits::all, .greedy = true, .snapshots = tokens};
}

} // namespace

ModelFile::ModelFile(const std::filesystem::path& path, const Settings& settings, std::size_t devices)
    : file(path), model(lay_out(path, file, settings, devices)) {}

std::vector<Batch> usual_batches(const Settings& settings) {
    return {{.tokens = 1}, {.tokens = std::min(settings.micro_batch, settings.layout.context)}};
}

Session::Session(const std::filesystem::path& model, const Settings& settings, Hardware hardware)
    : settings_(settings),
      hardware_(std::move(hardware)),
      source_(model, settings, hardware_.names.size()),
      programs_(hardware_, source_.model, settings.fusions, usual_batches(settings)),
      sequence_(source_.model.is_recurrent() || source_.model.mtp ? settings.layout.slots() : 0,
                settings.layout.checkpoints) {
    if (source_.model.mtp) {
        drafter_.emplace(programs_, sequence_, source_.model.sizes.width);
    }
}

void Session::check(std::span<const Token> tokens) const {
    if (tokens.empty()) {
        throw Error(ErrorKind::bad_input, "there are no tokens to evaluate");
    }
    if (position() + std::ssize(tokens) > settings_.layout.context) {
        throw Error(ErrorKind::bad_input, fmt::format("{} tokens from position {} do not fit a context of {}",
                                                      tokens.size(), position(), settings_.layout.context));
    }
    for (const Token token : tokens) {
        if (token < 0 || token >= model().vocabulary) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("token {} is not in the vocabulary of {}", token, model().vocabulary));
        }
    }
}

Results Session::advance(std::span<const Token> tokens, Batch batch) {
    if (drafter_ && drafter_->lag() + batch.tokens > most_vector_tokens) {
        drafter_->catch_up();
    }
    const std::span<const std::int32_t> slots = sequence_.claim_slots(batch.snapshots);
    Results results = programs_.run(batch, {tokens, position(), slots});
    sequence_.advance(tokens);
    if (drafter_) {
        drafter_->follow(results.hidden, slots);
    }
    if (drafter_ && batch.tokens > most_vector_tokens) {
        kept_logits_.assign(results.logits.begin(), results.logits.end());
        drafter_->catch_up();
        return {.logits = kept_logits_};
    }
    return results;
}

std::span<const float> Session::advance(std::span<const Token> tokens, Logits logits) {
    return advance(tokens, Batch{std::ssize(tokens), logits}).logits;
}

std::span<const Token> Session::lead_up(std::span<const Token> tokens) {
    check(tokens);
    for (; std::ssize(tokens) > settings_.micro_batch; tokens = tokens.subspan(settings_.micro_batch)) {
        advance(tokens.first(settings_.micro_batch), Logits::none);
    }
    return tokens;
}

std::span<const float> Session::prefill(std::span<const Token> tokens) {
    return advance(lead_up(tokens), Logits::last);
}

void Session::fill(std::span<const Token> tokens) {
    advance(lead_up(tokens), Logits::none);
}

void Session::prefill(std::span<const Token> tokens,
                      const std::function<void(std::span<const float> rows)>& take) {
    check(tokens);
    while (!tokens.empty()) {
        const std::int64_t count = std::min(std::ssize(tokens), settings_.micro_batch);
        take(advance(tokens.first(count), Logits::all));
        tokens = tokens.subspan(count);
    }
}

Results Session::evaluate_in_pieces(std::span<const Token> tokens, Logits logits, Cuts cuts,
                                    std::span<const float> replacement) {
    check(tokens);
    const Batch batch{.tokens = std::ssize(tokens), .logits = logits, .cuts = cuts};
    Results results = programs_.run(batch, {.tokens = tokens,
                                            .position = position(),
                                            .slots = sequence_.claim_slots(batch.snapshots),
                                            .replacement = replacement});
    sequence_.advance(tokens);
    return results;
}

void Session::rewind(std::int64_t position) {
    if (position < 0 || position > sequence_.position()) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("cannot rewind from position {} to {}", sequence_.position(), position));
    }
    const std::vector<Token> again = sequence_.roll_back(position);
    if (drafter_) {
        drafter_->roll_back();
    }
    if (!again.empty()) {
        fill(again);
    }
}

Drafter& Session::drafter() {
    if (!drafter_) {
        throw Error(ErrorKind::bad_input, "the session has no MTP block",
                    "open it with a draft depth above 0");
    }
    return *drafter_;
}

std::span<const Token> Session::draft(Token next, std::int64_t count) {
    check({&next, 1});
    if (count < 0 || count > layout().context - position()) {
        throw Error(ErrorKind::bad_input, fmt::format("{} drafts from position {} do not fit a context of {}",
                                                      count, position(), layout().context));
    }
    return drafter().draft(next, count);
}

std::span<const Token> Session::verify(std::span<const Token> tokens) {
    check(tokens);
    if (std::ssize(tokens) > layout().verified_tokens()) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("the session verifies up to {} tokens at a time, not {}",
                                layout().verified_tokens(), tokens.size()));
    }
    return advance(tokens, verifying(std::ssize(tokens))).choices;
}

void Session::prepare_drafts() {
    drafter().catch_up();
    const std::int64_t most = layout().verified_tokens();
    std::vector<Batch> batches;
    for (std::int64_t tokens = 1; tokens <= std::min({most + 1, most_vector_tokens, layout().context});
         ++tokens) {
        batches.push_back(Drafter::drafting(tokens));
        batches.push_back(verifying(std::min(tokens, most)));
    }
    if (most == most_vector_tokens && most <= layout().context) {
        batches.push_back(Drafter::catching_up(most));
    }
    programs_.prepare(batches);
}

void Session::prepare(std::int64_t tokens) {
    if (tokens < 1) {
        return;
    }
    std::vector batches{Batch{.tokens = (tokens - 1) % settings_.micro_batch + 1}};
    if (tokens > settings_.micro_batch) {
        batches.push_back({settings_.micro_batch, Logits::none});
    }
    if (drafter_) {
        for (const Batch batch : std::vector(batches)) {
            batches.push_back(Drafter::catching_up(batch.tokens));
        }
    }
    programs_.prepare(batches);
}

} // namespace fuselab::engine
