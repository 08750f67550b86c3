#include "bench/checks/blame.hpp"

#include <fmt/core.h>

namespace fuselab::bench {

std::optional<Check> check_of_failures(CheckKind kind, const std::optional<Failure>& base,
                                       const std::optional<Failure>& patch) {
    if (!base && !patch) {
        return std::nullopt;
    }
    const Failure& failure = base ? *base : *patch;
    const bool alike = base && patch && base->message == patch->message;
    const char* who = base ? "the base" : "the patch";
    Check check{.kind = kind, .summary = fmt::format("{}: {}", alike ? "both arms" : who, failure.message)};
    if (failure.status == Status::crashed || failure.status == Status::timeout) {
        check.status = base ? CheckStatus::preexisting : CheckStatus::failed;
        if (!failure.log_tail.empty()) {
            check.figures["log"] = failure.log_tail;
        }
    }
    return check;
}

std::optional<Check> check_of_answers(CheckKind kind, const std::optional<Failure>& base,
                                      const std::optional<Failure>& patch) {
    std::optional<Check> check = check_of_failures(kind, base, patch);
    if (!check) {
        return std::nullopt;
    }
    if (!base && patch && !patch->lost) {
        check->status = CheckStatus::failed;
        check->figures[figure::unanswered.key] = true;
    }
    note_lack_of_memory(*check, base);
    note_lack_of_memory(*check, patch);
    return check;
}

void note_lack_of_memory(Check& check, const std::optional<Failure>& failure) {
    if (failure && failure->status == Status::out_of_memory) {
        check.figures[figure::out_of_memory.key] = true;
    }
}

} // namespace fuselab::bench
