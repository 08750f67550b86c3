#include "bench/automation/github/trust.hpp"

#include "bench/automation/github/comment.hpp"
#include "bench/automation/github/description.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace fuselab::bench::github {

bool is_writers_own(const Pull& pull, const CanWrite& can_write) {
    return (!pull.is_from_fork || pull.head_owner == pull.author) && can_write(pull.author);
}

std::optional<std::string> approver(const std::string& head, std::span<const Review> reviews,
                                    std::span<const Comment> comments, const CanWrite& can_write) {
    std::map<std::string, const Review*> standing;
    for (const Review& review : reviews) {
        if (review.state != "COMMENTED" && review.state != "PENDING") {
            standing[review.author] = &review;
        }
    }
    for (const auto& [author, review] : standing) {
        if (review->state == "APPROVED" && review->commit == head && can_write(author)) {
            return author;
        }
    }
    const Comment* request = last_request(head, comments, can_write);
    return request == nullptr ? std::nullopt : std::optional(request->author);
}

const Comment* last_request(const std::string& head, std::span<const Comment> comments,
                            const CanWrite& can_write) {
    std::set<std::string> asked; // each costs a request, and a stranger may comment a thousand times
    const auto found = std::find_if(comments.rbegin(), comments.rend(), [&](const Comment& comment) {
        // A report is posted by a writer, but quotes what a stranger's program printed.
        return !is_report(comment.body) &&
               std::ranges::count(spoken_lines(comment.body), approval_line(head)) > 0 &&
               asked.insert(comment.author).second && can_write(comment.author);
    });
    return found == comments.rend() ? nullptr : &*found;
}

std::string approval_line(const std::string& head) {
    return "/fuselab run " + head;
}

} // namespace fuselab::bench::github
