// One repository on GitHub, as far as watching it needs: its pull requests, comments and commit statuses.
#pragma once

#include "bench/automation/github/api.hpp"
#include "bench/core/names.hpp"

#include <array>
#include <cstdint>
#include <vector>

namespace fuselab::bench::github {

struct Pull {
    int number = 0;
    std::string description;
    std::string url; // of its page
    std::string author;
    std::string updated;
    std::vector<std::string> labels;
    bool is_open = true;
    std::string head;       // a whole commit name
    std::string head_owner; // of the repository that holds the branch; empty when that was deleted
    bool is_from_fork = true;
    std::string target; // the branch that it asks to join
};

struct Comment {
    std::int64_t id = 0;
    std::string author;
    std::string body;
};

struct Review {
    std::string author;
    std::string state; // "APPROVED", "CHANGES_REQUESTED", "COMMENTED", "DISMISSED"
    std::string commit;
};

enum class State { pending, success, failure, error };

constexpr std::array<std::string_view, 4> names_of(State) {
    return {"pending", "success", "failure", "error"};
}

struct CommitStatus {
    State state = State::pending;
    std::string description;

    bool operator==(const CommitStatus&) const = default;
};

class Project {
public:
    /// `name` is "OWNER/REPO". Throws for any other text.
    Project(Api api, std::string name);

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] std::string clone_url() const;
    /// Whose token it is. Empty for an app's token, which cannot ask.
    [[nodiscard]] std::optional<std::string> own_login() const;
    [[nodiscard]] bool can_write(const std::string& login) const;

    // Lists have the oldest first.
    [[nodiscard]] std::vector<Pull> open_pulls() const;
    [[nodiscard]] Pull pull(int number) const;
    [[nodiscard]] std::vector<Review> reviews(int number) const;
    [[nodiscard]] std::vector<Comment> comments(int number) const;

    /// Gives the login under which it appeared.
    std::string add_comment(int number, const std::string& body) const;
    void edit_comment(std::int64_t id, const std::string& body) const;
    void delete_comment(std::int64_t id) const;

    [[nodiscard]] std::optional<CommitStatus> status(const std::string& commit,
                                                     const std::string& context) const;
    /// Shortens the description to what GitHub takes, and does nothing when the status says the same already.
    void set_status(const std::string& commit, const std::string& context, CommitStatus wanted) const;

private:
    Api api_;
    std::string name_;
    std::string root_;
};

} // namespace fuselab::bench::github
