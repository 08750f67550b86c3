#include "bench/checks/outputs.hpp"

#include "bench/checks/blame.hpp"
#include "bench/checks/logits.hpp"
#include "bench/checks/tokens.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

struct Outputs {
    Outcome<Generations> tokens = Generations{};
    Outcome<Logits> logits = Logits{};
};

/// How much worse than the base against itself the patch may be, and still pass for noise: in the error of
/// its logits, and in how soon its tokens part. Where noise alone parts four prompts, the second is exceeded
/// about once in 250 runs.
constexpr double noise_allowance = 3;
constexpr double agreement_allowance = 8;

/// How many tokens it takes on average for two generations to part, counting the one that differs.
double mean_agreement(const Generations& reference, const Generations& candidate) {
    double tokens = 0;
    for (std::size_t prompt = 0; prompt < candidate.size(); ++prompt) {
        const Tokens& own = candidate[prompt];
        tokens += static_cast<double>(std::ranges::mismatch(own, reference[prompt]).in1 - own.begin() + 1);
    }
    return tokens / static_cast<double>(candidate.size());
}

/// As check_of_failures, but memory that the patch alone runs out of is its fault too.
std::optional<Check> blame(CheckKind kind, const std::optional<Failure>& base,
                           const std::optional<Failure>& patch) {
    std::optional<Check> check = check_of_failures(kind, base, patch);
    if (!base && patch && patch->status == Status::out_of_memory) {
        check->status = CheckStatus::failed;
        check->figures["out_of_memory"] = true;
    }
    return check;
}

/// The patch goes first and leaves, so that the base is there to referee its tokens with one model in memory.
class OutputChecker {
public:
    OutputChecker(const Pairing& pairing, const CheckOptions& options)
        : pairing_(pairing), options_(options) {}

    std::vector<Check> run() && {
        sessions_.patch = start(Side::patch);
        sessions_.base = pairing_.both_fit ? start(Side::base) : nullptr;
        if (const Outcome<Properties> loaded = sessions_.patch->loaded(); !loaded) {
            return not_loaded(Side::patch, loaded.failure());
        }
        observe_patch();
        if (!sessions_.base) {
            sessions_.base = start(Side::base);
        }
        if (const Outcome<Properties> loaded = sessions_.base->loaded(); !loaded) {
            return not_loaded(Side::base, loaded.failure());
        }
        observe_base();
        judge();
        exits_.base = sessions_.base->finish();
        if (logits_.status == CheckStatus::failed || tokens_.status == CheckStatus::failed) {
            repeat_base_afresh();
        }
        return results();
    }

private:
    [[nodiscard]] std::unique_ptr<Session> start(Side side) const {
        Load load = pairing_.load;
        load.context = check_context(load.settings, options_);
        return pairing_.start(*pairing_.arms[side], load);
    }

    [[nodiscard]] Outputs observe(Session& session) const {
        Outputs outputs;
        if (options_.wants(CheckKind::tokens)) {
            outputs.tokens = generate_all(session, inputs_.prompts, inputs_.tokens);
        }
        outputs.logits = fetch_logits(session, inputs_);
        return outputs;
    }

    void observe_patch() {
        const std::unique_ptr<Session> patch = std::move(sessions_.patch);
        inputs_ = choose_inputs(pairing_.load.settings, options_, find_abilities(*patch), *patch);
        outputs_.patch = observe(*patch);
        exits_.patch = patch->finish();
    }

    void observe_base() {
        const Properties loaded = *sessions_.base->loaded();
        tolerance_ = tolerance_for(pairing_, loaded, options_);
        usual_tolerance_ = usual_tolerance(pairing_, loaded);
        const bool needs_prefix = !inputs_.probes.front().prefix.empty();
        const bool ignores_prefix = needs_prefix && !find_abilities(*sessions_.base).takes_prefix;
        outputs_.base = observe(*sessions_.base);
        if (ignores_prefix && outputs_.base.logits) {
            outputs_.base.logits =
                Failure{Status::unsupported, "it takes no prefix, which logits at a depth need"};
        }
    }

    [[nodiscard]] Referee referee() const {
        const bool has_logits = outputs_.base.logits && outputs_.patch.logits;
        return {has_logits && !tolerance_.exact ? sessions_.base.get() : nullptr, tolerance_};
    }

    void judge() {
        const auto& [base, patch] = outputs_;
        const std::optional<Check> no_logits =
            blame(CheckKind::logits, failure_of(base.logits), failure_of(patch.logits));
        logits_ = no_logits ? *no_logits : compare_logits(*base.logits, *patch.logits, inputs_, tolerance_);
        if (!options_.wants(CheckKind::tokens)) {
            return;
        }
        if (const std::optional<Check> no_tokens =
                blame(CheckKind::tokens, failure_of(base.tokens), failure_of(patch.tokens))) {
            tokens_ = *no_tokens;
            return;
        }
        tokens_ = judge_tokens(*base.tokens, *patch.tokens);
        excuse_tokens_if_unrepeatable(
            generate_all(*sessions_.base, std::span(inputs_.prompts).first(1), inputs_.tokens));
    }

    [[nodiscard]] Check judge_tokens(const Generations& base, const Generations& patch) const {
        const Referee judge = logits_.status == CheckStatus::passed ? referee() : Referee{};
        const TokenComparison compared = compare_tokens(inputs_.prompts, base, patch, judge);
        return check_of_tokens(CheckKind::tokens, inputs_.prompts, base, patch, compared);
    }

    void excuse_tokens_if_unrepeatable(const Outcome<Generations>& again) {
        if (!again) {
            return;
        }
        const TokenComparison compared =
            compare_tokens(inputs_.prompts, *outputs_.base.tokens, *again, referee());
        const Generations& base = *outputs_.base.tokens;
        const bool patch_is_far_worse =
            tokens_.status == CheckStatus::failed &&
            mean_agreement(base, *again) > agreement_allowance * mean_agreement(base, *outputs_.patch.tokens);
        if (compared.departure && !patch_is_far_worse) {
            tokens_.status = CheckStatus::flaky;
            tokens_.summary = "the base does not repeat itself: two runs of it " + compared.describe();
        }
    }

    /// Before the patch is blamed: some bases repeat themselves only within one process.
    void repeat_base_afresh() {
        sessions_.base.reset();
        sessions_.base = start(Side::base);
        if (!sessions_.base->loaded()) {
            return;
        }
        const Outputs again = observe(*sessions_.base);
        if (tokens_.status == CheckStatus::failed && outputs_.patch.tokens) {
            excuse_tokens_if_unrepeatable(again.tokens);
        }
        const bool could_be_noise = outputs_.patch.logits && !logits_.figures.contains("not_a_number");
        if (logits_.status == CheckStatus::failed && could_be_noise && again.logits) {
            excuse_logits_if_unrepeatable(*again.logits);
        }
    }

    /// Noise in the base excuses errors of its own size, or those that the usual tolerance would, and no
    /// more.
    void excuse_logits_if_unrepeatable(const Logits& again) {
        const Logits& base = *outputs_.base.logits;
        const Check repeated = compare_logits(base, again, inputs_, tolerance_);
        if (repeated.status != CheckStatus::failed) {
            return;
        }
        const auto allow_for = [&](const char* figure, double& limit) {
            limit = std::max(limit, noise_allowance * find<double>(repeated.figures, figure).value_or(0));
        };
        Tolerance within_noise = usual_tolerance_;
        allow_for("typical_error", within_noise.typical_error);
        allow_for("largest_error", within_noise.largest_error);
        if (compare_logits(base, *outputs_.patch.logits, inputs_, within_noise).status ==
            CheckStatus::failed) {
            return;
        }
        logits_.status = CheckStatus::flaky;
        logits_.summary = fmt::format("the base does not repeat itself {}. The patch: {}", repeated.summary,
                                      logits_.summary);
        if (tokens_.status == CheckStatus::failed && outputs_.patch.tokens) {
            tokens_.status = CheckStatus::flaky;
        }
    }

    /// That is no wrong output. If it happens in the cells too, they say whose fault it is.
    std::vector<Check> not_loaded(Side side, const Failure& failure) {
        const std::string why = fmt::format("the {} did not load: {}", name_of(side), failure.message);
        tokens_ = {.kind = CheckKind::tokens, .summary = why};
        logits_ = {.kind = CheckKind::logits, .summary = why};
        exits_ = {};
        return results();
    }

    std::vector<Check> results() {
        std::vector<Check> checks;
        if (options_.wants(CheckKind::tokens)) {
            checks.push_back(tokens_);
        }
        if (options_.wants(CheckKind::logits)) {
            checks.push_back(logits_);
        }
        for (const Side side : both_sides) {
            const std::optional<Failure> earlier = failure_of(outputs_[side].logits);
            if (earlier && earlier->status != Status::unsupported) {
                exits_ = {}; // it did not get as far as its exit, and another check says so
            }
        }
        if (const std::optional<Check> exit = check_of_failures(CheckKind::exit, exits_.base, exits_.patch)) {
            checks.push_back(*exit);
        }
        return checks;
    }

    const Pairing& pairing_;
    const CheckOptions& options_;
    Tolerance tolerance_;
    Tolerance usual_tolerance_;
    CheckInputs inputs_;
    Both<std::unique_ptr<Session>> sessions_;
    Both<Outputs> outputs_;
    Both<std::optional<Failure>> exits_;
    Check tokens_;
    Check logits_;
};

} // namespace

std::vector<Check> check_outputs(const Pairing& pairing, const CheckOptions& options) {
    if (!options.wants(CheckKind::tokens) && !options.wants(CheckKind::logits)) {
        return {};
    }
    std::vector<Check> checks = OutputChecker(pairing, options).run();
    const auto ran_out = [](const Check& check) { return check.figures.contains("out_of_memory"); };
    if (pairing.both_fit && std::ranges::any_of(checks, ran_out)) { // the base may have been in its way
        Pairing in_turn = pairing;
        in_turn.both_fit = false;
        return OutputChecker(in_turn, options).run();
    }
    return checks;
}

} // namespace fuselab::bench
