// An arm as it is typed: a kind, and after a colon what that kind needs.
#pragma once

#include "bench/core/names.hpp"

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace fuselab::bench {

enum class ArmKind { engine, dir, git, pr, patch, worktree, worker, cmd, gbench };

struct ArmKindDefinition {
    std::string_view name;
    bool stands_alone = false; // it needs nothing after a colon
    bool is_built = false;     // fuselab makes it from a repository
    bool names_path = false;
};

/// By ArmKind.
inline constexpr auto arm_kinds = std::to_array<ArmKindDefinition>({
    {.name = "engine", .stands_alone = true},
    {.name = "dir", .names_path = true},
    {.name = "git", .is_built = true},
    {.name = "pr", .is_built = true},
    {.name = "patch", .is_built = true, .names_path = true},
    {.name = "worktree", .stands_alone = true, .is_built = true},
    {.name = "worker"},
    {.name = "cmd"},
    {.name = "gbench"},
});

constexpr auto names_of(ArmKind) {
    return names_in(arm_kinds);
}

struct ArmText {
    ArmKind kind = ArmKind::engine;
    std::string detail; // empty for a kind that stands alone

    [[nodiscard]] const ArmKindDefinition& definition() const {
        return arm_kinds.at(static_cast<std::size_t>(kind));
    }
    [[nodiscard]] std::string text() const;
};

/// Throws with the nearest kind.
ArmText read_arm(std::string_view text);

/// What follows the colon, if the text is an arm of this kind. Any text may be asked, a stored one too.
std::optional<std::string> detail_of(std::string_view text, ArmKind kind);

bool needs_build(std::string_view text);

/// A commit may be named with or without the kind.
inline std::string git_name(const std::string& text) {
    const std::string name = detail_of(text, ArmKind::git).value_or("");
    return name.empty() ? text : name;
}

} // namespace fuselab::bench
