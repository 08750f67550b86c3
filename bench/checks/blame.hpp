// What a check is worth when an arm gave a failure in place of an answer.
#pragma once

#include "bench/core/check.hpp"
#include "bench/core/failure.hpp"

#include <optional>
#include <string>

namespace fuselab::bench {

/// Empty when neither arm failed. The patch is blamed only where it crashes or hangs and the base answers.
std::optional<Check> check_of_failures(CheckKind kind, const std::optional<Failure>& base,
                                       const std::optional<Failure>& patch);

/// For a check that asks both arms the same. The patch fails whatever it cannot answer and the base can.
std::optional<Check> check_of_answers(CheckKind kind, const std::optional<Failure>& base,
                                      const std::optional<Failure>& patch);

template <class T>
std::optional<Failure> failure_of(const Outcome<T>& outcome) {
    return outcome ? std::nullopt : std::optional(outcome.failure());
}

/// A check that is so marked is made again with one arm loaded at a time.
void note_lack_of_memory(Check& check, const std::optional<Failure>& failure);

} // namespace fuselab::bench
