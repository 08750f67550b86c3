#include "bench/checks/repetition.hpp"

#include "bench/checks/blame.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

namespace fuselab::bench {

void Repetition::add(Session& session) {
    const std::span<const Probe> asked = probes_.first(starts_ == 1 ? first_.rows.size() : 1);
    const Logits again = fetch_logits(session, asked);
    ++starts_;
    failure_ = again.failure;
    latest_ = compare_logits(first_, again, asked);
}

void Repetition::go_on(const std::function<std::unique_ptr<Session>()>& start, int most_starts,
                       double seconds) {
    using Clock = std::chrono::steady_clock;
    const auto begun = Clock::now();
    while (holds() && starts_ < most_starts &&
           std::chrono::duration<double>(Clock::now() - begun).count() < seconds) {
        const std::unique_ptr<Session> session = start();
        if (const Outcome<Properties> loaded = session->loaded(); !loaded) {
            failure_ = loaded.failure();
            return;
        }
        add(*session);
        session->dismiss();
    }
}

Check judge_repetition(const Repetition& base, const Repetition& patch, const Tolerance& tolerance,
                       bool may_vary) {
    Check check{.kind = CheckKind::repeat, .status = CheckStatus::passed};
    if (patch.failure()) {
        check = *check_of_answers(CheckKind::repeat, base.failure(), patch.failure());
    } else if (patch.holds()) {
        check.summary = fmt::format("the patch gives the same bits in {} starts", patch.starts());
    } else {
        const ProbeComparison& where = *std::ranges::find_if(
            patch.latest(), [](const ProbeComparison& each) { return each.first_difference().has_value(); });
        const Check sized = judge_logits(patch.latest(), allowing_for(base.latest(), tolerance));
        const bool is_rounding = sized.status == CheckStatus::passed;
        const double error = find(sized.figures, figure::largest_row_error).value_or(0);
        std::string what = fmt::format("start {} of the patch differs from its first", patch.starts());
        what += error > 0 ? fmt::format(" by {:.2g}", error) : "";
        CheckStatus status = CheckStatus::failed;
        if (!base.holds()) {
            status = is_rounding ? CheckStatus::flaky : CheckStatus::failed;
            what += is_rounding ? ", and the base varies too" : ", far more than the base varies";
        } else if (!may_vary) {
            what += ", and the base repeats itself";
            what += is_rounding ? "; --nondeterministic allows that" : "";
        } else {
            status = is_rounding ? CheckStatus::passed : CheckStatus::failed;
            what += is_rounding ? ", which --nondeterministic allows" : ", which is more than rounding";
        }
        set_fault(check, status, *where.probe, where.probe->token_of(*where.first_difference()), what);
    }
    check.figures["starts"] = std::int64_t{patch.starts()};
    check.figures[figure::bit_identical.key] = patch.holds();
    return check;
}

Tolerance allowing_for(const LogitsComparison& noise, Tolerance usual) {
    const Properties sizes = judge_logits(noise, usual).figures;
    const auto allow_for = [&](const char* figure, double& limit) {
        limit = std::max(limit, noise_allowance * find<double>(sizes, figure).value_or(0));
    };
    allow_for("typical_error", usual.typical_error);
    allow_for("largest_error", usual.largest_error);
    return usual;
}

} // namespace fuselab::bench
