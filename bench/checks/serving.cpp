#include "bench/checks/serving.hpp"

#include "bench/arms/drivers/server_scenario.hpp"
#include "bench/checks/blame.hpp"
#include "bench/checks/pieces.hpp"
#include "bench/checks/tokens.hpp"
#include "bench/checks/tolerance.hpp"
#include "bench/core/speculation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace fuselab::bench {
namespace {

struct Served {
    Generations tokens;
    Tokens banned;
    std::int64_t drafted = 0;
    std::int64_t accepted = 0;
};

/// With a draft model some versions stop a few tokens short, so a little more is asked for than is compared.
constexpr int spare_tokens = 8;

/// Random weights accept no draft, so an engine is timed on them as if this share passed.
constexpr int usual_acceptance_percent = 75;

/// A llama-server is told not to end its text, and the engine is not. They are compared as far as that makes
/// no difference.
void cut_at_banned_tokens(Served& one, Served& other) {
    if (!one.banned.empty()) {
        return;
    }
    for (std::size_t i = 0; i < std::min(one.tokens.size(), other.tokens.size()); ++i) {
        const auto banned = std::ranges::find_first_of(one.tokens[i], other.banned);
        if (banned != one.tokens[i].end()) {
            one.tokens[i].erase(banned, one.tokens[i].end());
            other.tokens[i].resize(std::min(other.tokens[i].size(), one.tokens[i].size()));
        }
    }
}

/// One server at a time is in memory.
class ServingChecker {
public:
    ServingChecker(const Pairing& pairing, const CheckOptions& options, const StartServer& start)
        : pairing_(pairing),
          options_(options),
          start_server_(start),
          scenario_(*server_scenario(pairing.load.settings)),
          depth_(static_cast<int>(find(pairing.load.settings, setting::depth).value_or(0))) {}

    Check run() && {
        Both<Outcome<Served>> served{serve(Side::base, scenario_), serve(Side::patch, scenario_)};
        std::optional<Check> check =
            check_of_failures(CheckKind::server, failure_of(served.base), failure_of(served.patch));
        if (!check) {
            check = judge(*served.base, *served.patch);
        }
        check->summary = fmt::format("{} slot{}, speculation {}: {}", scenario_.slots,
                                     scenario_.slots == 1 ? "" : "s", scenario_.speculation, check->summary);
        return *check;
    }

private:
    [[nodiscard]] Load load_for(const std::optional<ServerScenario>& scenario) const {
        constexpr int room_for_the_prompt = 64;
        Load load = pairing_.load;
        load.settings = with_scenario(load.settings, scenario);
        load.context = depth_ + room_for_the_prompt + options_.tokens;
        return load;
    }

    Outcome<Served> serve(Side side, const ServerScenario& scenario) {
        const std::unique_ptr<ServerSession> server = start_server_(*pairing_.arms[side], load_for(scenario));
        const Outcome<Properties> loaded = server->loaded();
        if (!loaded) { // no wrong output, so the check is not run
            return Failure{Status::unsupported, loaded.failure().message};
        }
        while (std::ssize(prompts_) < std::max(4, scenario_.slots)) {
            prompts_.push_back(served_prompt(prompts_.size(), depth_, *find<std::int64_t>(*loaded, "vocab")));
        }
        Outcome<std::vector<Completion>> completions =
            server->complete(prompts_, options_.tokens + spare_tokens);
        if (!completions) {
            return completions.failure();
        }
        Served served{.banned = completions->front().banned};
        for (Completion& completion : *completions) {
            if (completion.tokens.empty()) {
                return Failure{Status::unsupported, "its llama-server returns no token ids"};
            }
            completion.tokens.resize(std::min<std::size_t>(completion.tokens.size(), options_.tokens));
            served.tokens.push_back(std::move(completion.tokens));
            served.drafted += completion.drafted;
            served.accepted += completion.accepted;
        }
        if (const std::optional<Failure> bad_end = server->finish()) {
            return *bad_end;
        }
        return served;
    }

    [[nodiscard]] TokenComparison compare(Served reference, Served candidate) const {
        cut_at_banned_tokens(reference, candidate);
        cut_at_banned_tokens(candidate, reference);
        std::unique_ptr<Session> worker;
        if (reference.tokens != candidate.tokens && options_.parity != Parity::exact) {
            worker = pairing_.start(*pairing_.arms.base, load_for(std::nullopt));
        }
        Referee referee{.banned = reference.banned};
        if (worker && worker->loaded()) {
            referee.base = worker.get();
            // The referee is another program than the server.
            referee.tolerance =
                tolerance_for(pairing_, *worker->loaded(), options_).times(two_engines_factor);
            if (options_.wants(CheckKind::logits) &&
                can_cut(*worker->loaded())) { // which that check then does
                const auto pieces = fetch_pieces(*worker, std::array{CutProbe{{.tokens = {1}, .rows = 1}}});
                referee.tolerance = referee.tolerance.compounded_over(pieces ? layers_in(*pieces) : 0);
            }
        }
        return compare_tokens(prompts_, reference.tokens, candidate.tokens, referee);
    }

    Check judge(const Served& base, const Served& patch) {
        const TokenComparison compared = compare(base, patch);
        Check check = check_of_tokens(CheckKind::server, prompts_, base.tokens, patch.tokens, compared);
        check.figures["slots"] = std::int64_t{scenario_.slots};
        check.figures["speculation"] = scenario_.speculation;
        if (compared.departure) {
            if (const Outcome<Served> again = serve(Side::base, scenario_);
                again && compare(base, *again).departure) {
                check.status = CheckStatus::flaky;
                check.summary = "the base does not repeat itself";
            }
        } else if (scenario_.speculates() || scenario_.slots > 1) {
            hold_against_plain_decoding(check, base);
        }
        if (scenario_.speculates()) {
            add_drafts(check, base, patch);
        }
        return check;
    }

    /// Slots and speculation should change the speed alone. If they change more in both arms, it is not the
    /// patch's doing.
    void hold_against_plain_decoding(Check& check, const Served& base) {
        const Outcome<Served> plain = serve(Side::base, {});
        if (!plain) {
            return;
        }
        const TokenComparison compared = compare(*plain, base);
        check.figures["same_as_plain_decoding"] = !compared.first_difference;
        if (compared.departure) {
            check.status = CheckStatus::preexisting;
            check.summary += "; the base's tokens and its plain decoding " + compared.describe();
        }
    }

    static void add_drafts(Check& check, const Served& base, const Served& patch) {
        check.figures["base_drafted"] = base.drafted;
        check.figures["patch_drafted"] = patch.drafted;
        check.figures["base_accepted"] = base.accepted;
        check.figures["patch_accepted"] = patch.accepted;
        if (patch.drafted > 0) {
            check.summary += fmt::format("; {} of {} drafted tokens accepted", patch.accepted, patch.drafted);
            check.summary += base.drafted > 0 ? "" : ", while the base drafted nothing";
        } else if (check.status == CheckStatus::passed) {
            check.status = CheckStatus::not_run;
            check.summary = base.drafted > 0 ? "the patch drafted nothing" : "nothing was drafted";
        }
    }

    const Pairing& pairing_;
    const CheckOptions& options_;
    const StartServer& start_server_;
    ServerScenario scenario_;
    int depth_;
    std::vector<Tokens> prompts_;
};

} // namespace

std::vector<ServerScenario> scenarios_for(Both<const Arm*> arms, std::string_view model,
                                          const CheckOptions& options) {
    const auto count = [&](Family family) {
        return (arms.base->family == family ? 1 : 0) + (arms.patch->family == family ? 1 : 0);
    };
    std::vector<ServerScenario> scenarios;
    if (count(Family::llama_cpp) == 2) {
        std::vector<std::string> speculations{"none"};
        std::ranges::remove_copy(options.speculations, std::back_inserter(speculations), "none");
        for (const std::string& speculation : speculations) {
            for (const int slots : options.slots) {
                scenarios.push_back({speculation, slots});
            }
        }
    } else if (count(Family::other) == 0) {
        for (const std::string& speculation : options.speculations) {
            if (std::optional<MtpSpeculation> mtp = parse_mtp(speculation)) {
                if (count(Family::engine) == 2 && is_synthetic(model) && !mtp->forced_percent) {
                    mtp->forced_percent = usual_acceptance_percent;
                }
                scenarios.push_back({mtp->text()});
            }
        }
    }
    return scenarios;
}

std::vector<Cell> served_cells(std::span<const Cell> cells, std::span<const Arm> arms,
                               const CheckOptions& options) {
    std::vector<Cell> served;
    for (const Cell& cell : cells) {
        if (!options.wants(CheckKind::server) || cell.test.prompt > 0 || cell.test.generate == 0) {
            continue;
        }
        for (const ServerScenario& scenario :
             scenarios_for({&arms[cell.arms.base], &arms[cell.arms.patch]}, cell.model, options)) {
            served.push_back({.id = static_cast<int>(cells.size() + served.size() + 1),
                              .arms = cell.arms,
                              .model = cell.model,
                              .test = cell.test,
                              .settings = with_scenario(cell.settings, scenario),
                              .is_control = cell.is_control});
        }
    }
    return served;
}

Check check_serving(const Pairing& pairing, const CheckOptions& options, const StartServer& start) {
    return ServingChecker(pairing, options, start).run();
}

} // namespace fuselab::bench
