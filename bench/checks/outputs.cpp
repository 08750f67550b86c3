#include "bench/checks/outputs.hpp"

#include "bench/checks/blame.hpp"
#include "bench/checks/layers.hpp"
#include "bench/checks/repetition.hpp"
#include "bench/checks/tokens.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace fuselab::bench {
namespace {

struct Outputs {
    Outcome<Generations> tokens = Generations{};
    Logits logits;
    bool loaded = false;
    double load_seconds = 0;
    bool can_cut = false;
    std::optional<Failure> bad_exit;
};

/// How much sooner than the base's from its own the patch's tokens may part, and still pass for noise. Where
/// noise alone parts four prompts, this is exceeded about once in 250 runs.
constexpr double agreement_allowance = 8;

/// Further starts are made while they are cheap. All of them miss a fault of one start in four once in
/// 10,000 runs, and one of an evaluation in 1,000 once in 300.
constexpr int most_cheap_starts = 32;
constexpr double cheap_starts_seconds = 2;

/// How many tokens it takes on average for two generations to part, counting the one that differs.
double mean_agreement(const Generations& reference, const Generations& candidate) {
    double tokens = 0;
    for (std::size_t prompt = 0; prompt < candidate.size(); ++prompt) {
        const Tokens& own = candidate[prompt];
        tokens += static_cast<double>(std::ranges::mismatch(own, reference[prompt]).in1 - own.begin() + 1);
    }
    return tokens / static_cast<double>(candidate.size());
}

/// The arms take turns, so one model in memory is enough. The patch goes first; the base is then there to
/// referee its tokens and to be cut where the two differ; and the patch starts again, to repeat itself and to
/// be cut alike. Before the patch is blamed, the base starts again too.
class OutputChecker {
public:
    OutputChecker(const Pairing& pairing, const CheckOptions& options, const Probe* only)
        : pairing_(pairing), options_(options), only_(only), load_(output_load(pairing, options).value()) {}

    std::vector<Check> run() && {
        std::unique_ptr<Session> patch = start(Side::patch);
        std::unique_ptr<Session> base = pairing_.both_fit ? start(Side::base) : nullptr;
        observe(Side::patch, *patch);
        retire(Side::patch, std::move(patch));

        const bool will_repeat = options_.wants(CheckKind::logits) && !logits_failure(Side::patch);
        std::unique_ptr<Session> again = will_repeat && pairing_.both_fit ? start(Side::patch) : nullptr;
        base = base ? std::move(base) : start(Side::base);
        observe(Side::base, *base);
        compare_with(base);
        if (layers_.needs_tracer()) {
            again.reset();
            again = pairing_.both_fit ? layers_.start_patch(load_) : nullptr;
        }
        judge_with(base);
        retire(Side::base, std::move(base));

        if ((will_repeat && !compared_.empty()) || layers_.is_planned()) {
            repeat_patch(again ? std::move(again) : layers_.start_patch(load_));
        }
        again.reset();
        std::ranges::for_each(both_sides, [&](Side side) { await_exit(side); });
        repeat_base();
        return results();
    }

private:
    /// A GPU process takes a while to end, which the next need not wait for where there is room.
    void retire(Side side, std::unique_ptr<Session> session) {
        session->dismiss();
        retired_[side] = std::move(session);
        if (!pairing_.both_fit) {
            await_exit(side);
        }
    }

    void await_exit(Side side) {
        if (const std::unique_ptr<Session> session = std::move(retired_[side])) {
            outputs_[side].bad_exit = session->finish();
        }
    }

    [[nodiscard]] std::unique_ptr<Session> start(Side side) const {
        return pairing_.start(*pairing_.arms[side], load_);
    }

    void observe(Side side, Session& session) {
        Outputs& outputs = outputs_[side];
        const Outcome<Properties> loaded = session.loaded();
        if (!loaded) {
            Failure failure = loaded.failure();
            failure.message = "it did not load: " + failure.message;
            outputs.tokens = failure;
            outputs.logits.failure = failure;
            return;
        }
        outputs.loaded = true;
        outputs.load_seconds = session.usage().load_seconds.value_or(0);
        outputs.can_cut = can_cut(*loaded);
        const Abilities abilities = find_abilities(session);
        if (inputs_.probes.empty()) {
            inputs_ = only_ != nullptr ? CheckInputs{.probes = {*only_}}
                                       : choose_inputs(pairing_, options_, abilities, session);
        }
        if (options_.wants(CheckKind::tokens)) {
            outputs.tokens = generate_all(session, inputs_.prompts, inputs_.tokens);
        }
        outputs.logits = fetch_logits(session, inputs_.probes);
        const auto has_prefix = [](const Probe& probe) { return !probe.prefix.empty(); };
        if (!outputs.logits.failure_within(inputs_.probes) && !abilities.takes_prefix &&
            std::ranges::any_of(inputs_.probes, has_prefix)) {
            outputs.logits = {.failure =
                                  Failure{Status::unsupported, "it takes no prefix, which a depth needs"}};
        }
    }

    /// Several sequences are asked of the patch only where the base has them, and is of the same engine.
    [[nodiscard]] std::optional<Failure> logits_failure(Side side) const {
        const Logits& logits = outputs_[side].logits;
        const bool is_due = side == Side::patch && !outputs_.base.logits.failure &&
                            !outputs_.base.logits.rows.empty() &&
                            pairing_.arms.base->family == pairing_.arms.patch->family;
        return is_due ? logits.failure : logits.failure_within(inputs_.probes);
    }

    void compare_with(std::unique_ptr<Session>& base) {
        if (const std::optional<Check> unanswered = check_of_answers(
                CheckKind::logits, logits_failure(Side::base), logits_failure(Side::patch))) {
            logits_ = *unanswered;
        } else {
            tolerance_ = tolerance_for(pairing_, *base->loaded(), options_);
            usual_tolerance_ = usual_tolerance(pairing_, *base->loaded()).times(options_.tolerance_factor);
            compared_ = compare_logits(outputs_.base.logits, outputs_.patch.logits, inputs_.probes);
            if (outputs_.base.can_cut && outputs_.patch.can_cut && !tolerance_.exact) {
                layers_.plan(compared_);
            }
            revive(base, outputs_.base.logits.failure);
        }
    }

    void judge_with(std::unique_ptr<Session>& base) {
        if (!compared_.empty()) {
            layers_.cut(Side::base, *base);
            revive(base, layers_.failure(Side::base));
            logits_ = judge_logits(compared_, final_tolerance(), inputs_.text_note);
        }
        if (options_.wants(CheckKind::tokens)) {
            judge_tokens(*base);
        }
    }

    /// The base is still needed after a request that it need not have answered.
    void revive(std::unique_ptr<Session>& base, const std::optional<Failure>& failure) const {
        if (failure && failure->status != Status::unsupported) {
            base.reset();
            base = start(Side::base);
            [[maybe_unused]] const auto loaded = base->loaded(); // a failure shows in the next request
        }
    }

    [[nodiscard]] Tolerance final_tolerance() const { return layers_.for_final_logits(tolerance_); }

    [[nodiscard]] Referee referee(Session& base) const {
        return {compared_.empty() || tolerance_.exact ? nullptr : &base, final_tolerance()};
    }

    void judge_tokens(Session& base) {
        if (const std::optional<Check> unanswered = check_of_answers(
                CheckKind::tokens, failure_of(outputs_.base.tokens), failure_of(outputs_.patch.tokens))) {
            tokens_ = *unanswered;
            return;
        }
        if (logits_.status == CheckStatus::preexisting && find(logits_.figures, figure::rows) == 0) {
            tokens_ = {.kind = CheckKind::tokens, .status = logits_.status, .summary = logits_.summary};
            return;
        }
        tokens_ = judge_generations(logits_.status == CheckStatus::passed ? referee(base) : Referee{});
        if (tokens_.first_difference) {
            excuse_tokens_if_unrepeatable(base, 1);
        }
    }

    [[nodiscard]] Check judge_generations(const Referee& judge) const {
        const auto& [base, patch] = outputs_;
        return check_of_tokens(CheckKind::tokens, inputs_.prompts, *base.tokens, *patch.tokens,
                               compare_tokens(inputs_.prompts, *base.tokens, *patch.tokens, judge));
    }

    void excuse_tokens_if_unrepeatable(Session& base, std::size_t prompts) {
        const auto again = generate_all(base, std::span(inputs_.prompts).first(prompts), inputs_.tokens);
        if (!again) {
            return;
        }
        const Generations& first = *outputs_.base.tokens;
        const TokenComparison compared = compare_tokens(inputs_.prompts, first, *again, referee(base));
        const bool patch_is_far_worse =
            tokens_.status == CheckStatus::failed &&
            mean_agreement(first, *again) >
                agreement_allowance * mean_agreement(first, *outputs_.patch.tokens);
        if (compared.departure && !patch_is_far_worse) {
            tokens_.status = CheckStatus::flaky;
            tokens_.summary = "the base does not repeat itself: two runs of it " + compared.describe();
        }
    }

    void repeat_patch(std::unique_ptr<Session> patch) {
        Repetition& repetition = repetitions_.patch.emplace(outputs_.patch.logits, inputs_.probes);
        layers_.cut(Side::patch, *patch);
        if (patch->loaded() && !layers_.failure(Side::patch)) {
            repetition.add(*patch);
        }
        patch->finish(); // which writes its trace
        patch.reset();
        if (layers_.is_planned()) {
            judge_layers();
        }
        const auto restart = [&] { return start(Side::patch); };
        constexpr double no_limit = std::numeric_limits<double>::infinity();
        repetition.go_on(restart, options_.starts.value_or(2), no_limit);
        const double each_seconds = outputs_.patch.load_seconds + outputs_.patch.logits.first_seconds;
        if (!options_.starts && logits_.status != CheckStatus::failed &&
            each_seconds < cheap_starts_seconds / 3) {
            repetition.go_on(restart, most_cheap_starts, cheap_starts_seconds);
        }
    }

    void judge_layers() {
        logits_ = layers_.judge(logits_, judge_logits(compared_, tolerance_, inputs_.text_note), tolerance_);
        if (logits_.status == CheckStatus::failed && tokens_.status == CheckStatus::passed &&
            tokens_.first_difference) { // only sound logits excuse a parting
            tokens_ = judge_generations({});
        }
    }

    /// Some bases repeat themselves only within one process, or only in most.
    void repeat_base() {
        const auto is_blamed = [](const Check& check) {
            return check.status == CheckStatus::failed && !is_unanswered(check);
        };
        const bool patch_varies = repetitions_.patch && !repetitions_.patch->holds();
        Repetition& repetition = repetitions_.base.emplace(outputs_.base.logits, inputs_.probes);
        if (!is_blamed(logits_) && !is_blamed(tokens_) && !patch_varies) {
            return;
        }
        if (const std::unique_ptr<Session> base = start(Side::base); base->loaded()) {
            if (is_blamed(tokens_)) {
                excuse_tokens_if_unrepeatable(*base, inputs_.prompts.size());
            }
            if (!compared_.empty()) {
                repetition.add(*base);
            }
        }
        if (patch_varies) {
            repetition.go_on([&] { return start(Side::base); }, repetitions_.patch->starts(),
                             std::numeric_limits<double>::infinity());
        }
        if (is_blamed(logits_) && !logits_.figures.contains("not_a_number")) {
            excuse_logits_if_unrepeatable(repetition.latest());
        }
    }

    void excuse_logits_if_unrepeatable(const LogitsComparison& noise) {
        const Check repeated = judge_logits(noise, final_tolerance());
        const Tolerance within_noise = allowing_for(noise, layers_.for_final_logits(usual_tolerance_));
        if (repeated.status != CheckStatus::failed ||
            judge_logits(compared_, within_noise).status == CheckStatus::failed) {
            return;
        }
        logits_.status = CheckStatus::flaky;
        logits_.summary = fmt::format("the base does not repeat itself {}. The patch: {}", repeated.summary,
                                      logits_.summary);
        if (tokens_.status == CheckStatus::failed && outputs_.patch.tokens) {
            tokens_.status = CheckStatus::flaky;
        }
    }

    /// A worker of the user's own need have no more than `load` and `time`. But where the base is such a
    /// worker and has more, the patch has lost something.
    [[nodiscard]] bool is_excused(CheckKind kind) const {
        const auto lacks = [](const std::optional<Failure>& failure) {
            return failure && failure->status == Status::unsupported && !failure->lost;
        };
        const auto lacks_it = [&](Side side) {
            return pairing_.arms[side]->family == Family::other && outputs_[side].loaded &&
                   lacks(kind == CheckKind::tokens ? failure_of(outputs_[side].tokens)
                                                   : logits_failure(side));
        };
        const bool other_engine = pairing_.arms.base->family != Family::other;
        return !options_.named.contains(kind) &&
               (lacks_it(Side::base) || (lacks_it(Side::patch) && other_engine));
    }

    std::vector<Check> results() {
        if (!compared_.empty()) {
            logits_.figures["seed"] = std::int64_t{options_.seed.value_or(0)};
        }
        for (const Side side : both_sides) { // also where that only left out the last shapes
            note_lack_of_memory(logits_, outputs_[side].logits.failure);
        }
        std::vector<Check> checks;
        for (Check* check : {&tokens_, &logits_}) {
            if (!options_.wants(check->kind)) {
                continue;
            }
            if (!is_excused(check->kind)) {
                check->figures[figure::required.key] = true;
            } else {
                *check = {.kind = check->kind, .summary = check->summary};
            }
            checks.push_back(*check);
        }
        if (repetitions_.patch && options_.wants(CheckKind::logits) &&
            find(logits_.figures, figure::rows) > 0) {
            checks.push_back(judge_repetition(*repetitions_.base, *repetitions_.patch,
                                              layers_.for_final_logits(usual_tolerance_),
                                              options_.nondeterministic));
        }
        const auto ended_early = [&](Side side) { // and so did not get as far as its exit
            const std::optional<Failure>& failure = outputs_[side].logits.failure;
            return !outputs_[side].loaded || layers_.failure(side) ||
                   (failure && failure->status != Status::unsupported);
        };
        if (const auto exit =
                check_of_failures(CheckKind::exit, outputs_.base.bad_exit, outputs_.patch.bad_exit);
            exit && std::ranges::none_of(both_sides, ended_early)) {
            checks.push_back(*exit);
        }
        return checks;
    }

    const Pairing& pairing_;
    const CheckOptions& options_;
    const Probe* only_;
    Load load_;
    Tolerance tolerance_;
    Tolerance usual_tolerance_; // whatever the parity
    CheckInputs inputs_;
    Both<Outputs> outputs_;
    Both<std::unique_ptr<Session>> retired_;
    LogitsComparison compared_; // empty unless both arms gave logits
    LayerComparison layers_{pairing_};
    Both<std::optional<Repetition>> repetitions_;
    Check tokens_{.kind = CheckKind::tokens};
    Check logits_{.kind = CheckKind::logits};
};

std::vector<Check> check_with_room(const Pairing& pairing, const CheckOptions& options, const Probe* only) {
    std::vector<Check> checks = OutputChecker(pairing, options, only).run();
    const auto ran_out = [](const Check& check) { return check.figures.contains(figure::out_of_memory.key); };
    if (pairing.both_fit && std::ranges::any_of(checks, ran_out)) { // one may have been in the other's way
        pairing.make_room();
        Pairing in_turn = pairing;
        in_turn.both_fit = false;
        return OutputChecker(in_turn, options, only).run();
    }
    return checks;
}

} // namespace

std::optional<Load> output_load(const Pairing& pairing, const CheckOptions& options) {
    if (!options.wants(CheckKind::tokens) && !options.wants(CheckKind::logits)) {
        return std::nullopt;
    }
    Load load = pairing.load;
    load.context = check_context(pairing, options);
    return load;
}

std::vector<Check> check_outputs(const Pairing& pairing, const CheckOptions& options) {
    return output_load(pairing, options) ? check_with_room(pairing, options, nullptr) : std::vector<Check>{};
}

std::vector<Check> check_probe(const Pairing& pairing, CheckOptions options, const Probe& probe) {
    options.kinds = {CheckKind::logits};
    options.starts = 2;
    return check_with_room(pairing, options, &probe);
}

} // namespace fuselab::bench
