// One side of a comparison, ready to start: a program, its environment, and what identifies it.
#pragma once

#include "bench/core/failure.hpp"
#include "bench/core/names.hpp"
#include "bench/core/properties.hpp"

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fuselab::bench {

/// Whose kernels run. Two families round differently, so the checks allow them a wider tolerance.
enum class Family { engine, llama_cpp, other };

constexpr std::array<std::string_view, 3> names_of(Family) {
    return {"engine", "llama.cpp", "other"};
}

/// How the lab talks to the program.
enum class Driver { worker, llama_bench, command, gbench, operators };

constexpr std::array<std::string_view, 5> names_of(Driver) {
    return {"worker", "llama-bench", "cmd", "gbench", "test-backend-ops"};
}

/// Ends the "commit" of an arm whose files are not just those of that commit.
inline constexpr std::string_view dirty_ending = "-dirty";

/// The start of such a commit, for people.
inline std::string short_commit(const std::string& commit) {
    constexpr std::size_t digits = 9;
    const std::size_t length = commit.size() - (commit.ends_with(dirty_ending) ? dirty_ending.size() : 0);
    return commit.substr(0, std::min(digits, length)) + commit.substr(length);
}

struct Arm {
    std::string text; // as typed: "engine:none", "git:my-fusion"
    Family family = Family::other;
    Driver driver = Driver::worker;
    std::vector<std::string> wrapper; // goes before every program of this arm: --wrap
    std::vector<std::string> command; // the program and its own arguments
    EnvironmentChanges environment;
    std::string folder; // its build folder or install prefix, where it has one

    std::map<std::string, std::string> facts; // what it was made from: "commit", "options", "compiler"
    std::map<std::string, std::string> files; // path to SHA-256: its program and the libraries that it loaded
    std::optional<Failure> build_failure;     // when set, the arm cannot be started

    /// Empty when it is not known.
    [[nodiscard]] std::string fact(const std::string& name) const {
        const auto found = facts.find(name);
        return found == facts.end() ? "" : found->second;
    }
    bool operator==(const Arm&) const = default;
};

} // namespace fuselab::bench
