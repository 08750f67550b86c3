// An arm whose logits are a hash of the tokens so far, with a place to plant faults.
#pragma once

#include "bench/arms/workers/protocol/timed_work.hpp"
#include "bench/checks/outputs.hpp"

#include <algorithm>
#include <fstream>
#include <random>
#include <utility>

namespace fuselab::bench {

struct Step {
    int position = 0;
    int batch = 1;
    bool generating = false;
    int start = 0; // how many times this arm was started before
    int rows = 0;  // of logits that the request wants
    int context = 0;
    int sequences = 1;
    bool timed = false;
};

struct ScriptedArm {
    std::function<void(std::vector<float>& logits, const Step&)> alter;
    int layers = 0; // that it can cut
    /// Of what the piece that ends with this block adds.
    std::function<void(std::vector<float>& row, int block, const Step&)> alter_piece;
    LaunchCounts launches_when_cut;
    bool has_room_for_cuts = true;
    bool gives_tokens = true;
    bool gives_logits = true;
    bool knows_prefix_and_last = true;
    bool has_sequences = false;
    bool gives_samples = true;
    int crashes_at_batch = 0;
    int starts_short_of_memory = 0; // in this many of its first starts, logits do not fit
    bool only_sequences_are_short = false;
    bool aborts_at_exit = false;
    bool loads = true;
    std::int64_t experts = 0;
    Family family = Family::other;
};

class ScriptedModel : public Session {
public:
    static constexpr int vocab = 64;

    ScriptedModel(ScriptedArm script, int start) : script_(std::move(script)), start_(start) {}

    /// Tokens 0 and 1 all but tie for the top at position 50.
    [[nodiscard]] std::vector<float> next(std::span<const Token> so_far, Step step) const {
        const int position = static_cast<int>(so_far.size()) - 1;
        std::minstd_rand random(so_far.back() * 7919 + so_far.front() * 31 + position + 1);
        random.discard(2);
        std::vector<float> logits(vocab);
        std::ranges::generate(logits, [&] { return static_cast<float>(random() % 4096) / 1024; });
        logits[random() % vocab] = 6;
        if (position == 50) {
            logits[0] = 7.001F;
            logits[1] = 7;
        }
        if (script_.alter) {
            step.position = position;
            step.start = start_;
            script_.alter(logits, step);
        }
        return logits;
    }

    Outcome<Properties> loaded() override {
        if (!script_.loads) {
            return Failure{Status::crashed, "no such model"};
        }
        return Properties{{"vocab", std::int64_t{vocab}},
                          {"experts", script_.experts},
                          {"fold", std::int64_t{script_.layers > 0 ? fold_width : 0}}};
    }

    Outcome<LaunchCounts> census() override { return script_.launches_when_cut; }

    Outcome<double> time(const Work& work) override {
        std::vector<Token> tokens = seeded_tokens(work.seed, 0, work.position + work.test.tokens(), vocab);
        Sample sample{work};
        const int first_end = work.position + std::max(work.test.prompt, 1);
        for (int end = first_end; end <= std::ssize(tokens); ++end) {
            const int batch = end == first_end ? std::max(work.test.prompt, 1) : 1;
            add_sample(sample.logits,
                       next(std::span(tokens).first(end),
                            {.batch = batch, .rows = 1, .context = work.context, .timed = true}));
        }
        if (script_.gives_samples) {
            samples_.push_back(std::move(sample));
        }
        return 1.0;
    }

    std::vector<Sample> take_samples() override { return std::exchange(samples_, {}); }

    Outcome<std::vector<Token>> generate(std::span<const Token> prompt, int count) override {
        if (!script_.gives_tokens) {
            return Session::generate(prompt, count);
        }
        std::vector tokens(prompt.begin(), prompt.end());
        for (int i = 0; i < count; ++i) {
            const std::vector<float> logits = next(tokens, {.generating = true});
            tokens.push_back(static_cast<Token>(std::ranges::max_element(logits) - logits.begin()));
        }
        return std::vector(tokens.end() - count, tokens.end());
    }

    Outcome<LogitsFile> logits(const LogitsRequest& request) override {
        if (!script_.gives_logits) {
            return Session::logits(request);
        }
        const bool is_short = start_ < script_.starts_short_of_memory &&
                              (request.sequences > 1 || !script_.only_sequences_are_short);
        if (is_short || (request.cut && !script_.has_room_for_cuts)) {
            return Failure{Status::out_of_memory, "no room"};
        }
        if (request.batch == script_.crashes_at_batch) {
            return Failure{Status::crashed, "illegal memory access"};
        }
        std::vector<Token> tokens = script_.knows_prefix_and_last ? request.prefix : std::vector<Token>{};
        tokens.insert(tokens.end(), request.tokens.begin(), request.tokens.end());
        const std::size_t rows = script_.knows_prefix_and_last ? *request.last : tokens.size();
        const Step step{.batch = request.batch,
                        .rows = *request.last,
                        .context = request.context,
                        .sequences = script_.has_sequences ? request.sequences : 1};
        const Outbox outbox;
        std::ofstream file(outbox.path() / "logits", std::ios::binary);
        if (request.cut) {
            const CutRecord record = cut(request, step);
            record.write(file);
            file.close();
            return LogitsFile{{record.rows(), fold_width, step.sequences, record.blocks()},
                              *outbox.open("logits")};
        }
        for (std::size_t end = tokens.size() - rows + 1; end <= tokens.size(); ++end) {
            const std::vector<float> row = next(std::span(tokens).first(end), step);
            file.write(reinterpret_cast<const char*>(row.data()), sizeof(float) * vocab);
        }
        file.close();
        return LogitsFile{{static_cast<std::int64_t>(rows), vocab, step.sequences}, *outbox.open("logits")};
    }

    std::optional<Failure> finish() override {
        return script_.aborts_at_exit ? std::optional(Failure{Status::crashed, "was killed by signal 6"})
                                      : std::nullopt;
    }

private:
    [[nodiscard]] CutRecord cut(const LogitsRequest& request, Step step) const {
        CutRecord record(std::ssize(request.tokens));
        for (int index = 0; index < std::ssize(request.tokens); ++index) {
            record.begin(std::span(request.tokens).subspan(index, 1), index);
            step.position = static_cast<int>(request.prefix.size()) + index;
            bool follows_a_cut = false;
            for (int block = 0; block < 2 * script_.layers; ++block) {
                if (!cuts_after(*request.cut, block)) {
                    continue;
                }
                std::vector<float> row(piece_width);
                std::uint64_t state =
                    (static_cast<std::uint64_t>(request.tokens[index]) * 100 + block) * piece_width;
                std::ranges::generate(
                    row, [&] { return static_cast<float>(splitmix64(++state) % 2001) / 1000 - 1; });
                if (script_.alter_piece) {
                    script_.alter_piece(row, block, step);
                }
                if (std::exchange(follows_a_cut, true)) {
                    std::ranges::transform(row, record.replacement(piece_width), row.begin(), std::plus());
                }
                record.add_stream(block, row, piece_width);
            }
        }
        return record;
    }

    static constexpr int piece_width = 32;

    ScriptedArm script_;
    int start_;
    std::vector<Sample> samples_;
};

/// Two scripted arms with a micro-batch of 64, and the cells that they are to run.
class ScriptedPair {
public:
    ScriptedPair(ScriptedArm base, ScriptedArm patch, const std::vector<Test>& tests = {},
                 std::int64_t depth = 0)
        : scripts_{std::move(base), std::move(patch)},
          settings_{{"depth", depth}, {"ubatch", std::int64_t{64}}} {
        for (const Test& test : tests) {
            Cell& cell = cells.emplace_back();
            cell.id = static_cast<int>(cells.size());
            cell.test = test;
            cell.settings = settings_;
            cell.loaded.base = *ScriptedModel(scripts_.base, 0).loaded();
        }
    }

    std::unique_ptr<Session> start(Side side) {
        return std::make_unique<ScriptedModel>(scripts_[side], starts[side]++);
    }

    Pairing pairing() {
        const auto start_arm = [this](const Arm& arm, const Load&) {
            return start(arm.text == "base" ? Side::base : Side::patch);
        };
        return {{&arms_.base, &arms_.patch}, {.settings = settings_}, start_arm, true, cells};
    }

    std::vector<Cell> cells;
    Both<int> starts;

private:
    Both<ScriptedArm> scripts_;
    Settings settings_;
    Both<Arm> arms_{{.text = "base", .family = scripts_.base.family},
                    {.text = "patch", .family = scripts_.patch.family}};
};

} // namespace fuselab::bench
