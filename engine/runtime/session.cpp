#include "engine/runtime/session.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace fuselab::engine {
namespace {

/// Beyond this a position is no longer exact as an f32, in which RoPE takes it.
constexpr std::int64_t longest_context = std::int64_t{1} << 24;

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
    shares_of(settings.layout.split, devices); // here, so that a wrong split is not blamed on the file
    try {
        return lay_out_model(file, settings.layout, devices);
    } catch (const Error& error) {
        throw error.within(path.string());
    }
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
      programs_(hardware_, source_.model, settings.fusions, usual_batches(settings)) {}

void Session::check(std::span<const Token> tokens) const {
    if (tokens.empty()) {
        throw Error(ErrorKind::bad_input, "there are no tokens to evaluate");
    }
    if (position_ + std::ssize(tokens) > settings_.layout.context) {
        throw Error(ErrorKind::bad_input, fmt::format("{} tokens from position {} do not fit a context of {}",
                                                      tokens.size(), position_, settings_.layout.context));
    }
    for (const Token token : tokens) {
        if (token < 0 || token >= model().vocabulary) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("token {} is not in the vocabulary of {}", token, model().vocabulary));
        }
    }
}

std::span<const float> Session::advance(std::span<const Token> tokens, Logits logits) {
    const std::span<const float> rows = programs_.run(tokens, static_cast<std::int32_t>(position_), logits);
    position_ += std::ssize(tokens);
    return rows;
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

void Session::rewind(std::int64_t position) {
    if (position < 0 || position > position_) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("cannot rewind from position {} to {}", position_, position));
    }
    position_ = position;
}

void Session::prepare(std::int64_t tokens) {
    if (tokens < 1) {
        return;
    }
    const std::array batches{Batch{settings_.micro_batch, Logits::none},
                             Batch{.tokens = (tokens - 1) % settings_.micro_batch + 1}};
    programs_.prepare(std::span(batches).last(tokens > settings_.micro_batch ? 2 : 1));
}

} // namespace fuselab::engine
