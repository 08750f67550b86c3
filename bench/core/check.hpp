// The result of one correctness check of one cell.
#pragma once

#include "bench/core/names.hpp"
#include "bench/core/properties.hpp"

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace fuselab::bench {

enum class CheckKind { tokens, logits, ops, server, exit, repeat, timed };

struct CheckDefinition {
    enum class Runs { by_default, on_request, with_others };

    CheckKind kind;
    std::string_view name;
    Runs runs;
    std::string_view tool; // the program that it needs of a llama.cpp build, beside its worker
};

/// In the order of CheckKind.
inline constexpr auto check_kinds = std::to_array<CheckDefinition>({
    {CheckKind::tokens, "tokens", CheckDefinition::Runs::by_default},
    {CheckKind::logits, "logits", CheckDefinition::Runs::by_default},
    {CheckKind::ops, "ops", CheckDefinition::Runs::on_request, "test-backend-ops"},
    {CheckKind::server, "server", CheckDefinition::Runs::on_request, "llama-server"},
    {CheckKind::exit, "exit", CheckDefinition::Runs::with_others},
    {CheckKind::repeat, "repeat", CheckDefinition::Runs::with_others},
    {CheckKind::timed, "timed", CheckDefinition::Runs::with_others},
});

constexpr auto names_of(CheckKind) {
    return names_in(check_kinds);
}

enum class CheckStatus { passed, failed, preexisting, flaky, not_run };

constexpr std::array<std::string_view, 5> names_of(CheckStatus) {
    return {"passed", "failed", "preexisting", "flaky", "not_run"};
}

struct Check {
    CheckKind kind = CheckKind::tokens;
    int cell = 0; // Cell::id
    CheckStatus status = CheckStatus::not_run;
    std::optional<std::int64_t> first_difference; // a position, counted from 0
    std::string summary;                          // one line for people
    Properties figures; // stored, and put into the check's JSON under their own keys

    bool operator==(const Check&) const = default;
};

/// The figures that other checks and the verdict read.
namespace figure {

inline constexpr Key<bool> required{"required"};     // the run is not measured if this compared nothing
inline constexpr Key<bool> unanswered{"unanswered"}; // it failed for want of an answer from the patch
inline constexpr Key<std::int64_t> rows{"rows"};     // of logits that were compared
inline constexpr Key<bool> out_of_memory{"out_of_memory"};
inline constexpr Key<bool> bit_identical{"bit_identical"};
inline constexpr Key<double> largest_row_error{"largest_row_error"};
inline constexpr Key<double> typical_error_limit{"typical_error_limit"};
inline constexpr Key<bool> launches_counted{"launches_counted"};
inline constexpr Key<std::string> kernels_left_out{"kernels_left_out"}; // of the patch's, one a line

} // namespace figure

/// The patch is then broken, and is not known to be wrong.
inline bool is_unanswered(const Check& check) {
    return check.status == CheckStatus::failed && has(check.figures, figure::unanswered);
}

inline bool shows_wrong(const Check& check) {
    return check.status == CheckStatus::failed && !is_unanswered(check);
}

/// It was due, and could not run or compared nothing.
inline bool is_missing(const Check& check) {
    const bool compared_some = find(check.figures, figure::rows) > 0 ||
                               find<std::int64_t>(check.figures, "cases") > 0 ||
                               find<std::int64_t>(check.figures, "tokens") > 0;
    return has(check.figures, figure::required) &&
           (check.status == CheckStatus::not_run ||
            (check.status == CheckStatus::preexisting && !compared_some));
}

/// Whether it showed anything about the patch.
inline bool is_telling(const Check& check) {
    return check.status == CheckStatus::passed || check.status == CheckStatus::failed ||
           (check.kind == CheckKind::ops && find<std::int64_t>(check.figures, "cases") > 0);
}

} // namespace fuselab::bench
