// Whose code may run: that of people with write permission, and exact commits that one of them approved.
#pragma once

#include "bench/automation/github/project.hpp"

#include <span>

namespace fuselab::bench::github {

using CanWrite = std::function<bool(const std::string& login)>;

/// Whether a writer opened it from a branch that strangers cannot push to: the repository's, or their own
/// fork's.
bool is_writers_own(const Pull& pull, const CanWrite& can_write);

/// A writer whose standing review approves this very head, or who asked for it in a comment.
std::optional<std::string> approver(const std::string& head, std::span<const Review> reviews,
                                    std::span<const Comment> comments, const CanWrite& can_write);

/// The latest comment in which a writer asks for this head; null when there is none.
const Comment* last_request(const std::string& head, std::span<const Comment> comments,
                            const CanWrite& can_write);

/// The line by which a comment asks for a head to be measured.
std::string approval_line(const std::string& head);

} // namespace fuselab::bench::github
