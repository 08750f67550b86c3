#include "bench/automation/github/project.hpp"

#include "bench/report/document.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>

namespace fuselab::bench::github {
namespace {

using Json = nlohmann::json;

/// GitHub gives null for an empty description, a deleted account and a deleted fork. All read as empty.
const Json& at(const Json& object, std::initializer_list<const char*> keys) {
    static const Json nothing;
    const Json* place = &object;
    for (const char* key : keys) {
        place = place->contains(key) ? &place->at(key) : &nothing;
    }
    return *place;
}

std::string text_at(const Json& object, std::initializer_list<const char*> keys) {
    const Json& value = at(object, keys);
    return value.is_string() ? value.get<std::string>() : "";
}

std::int64_t number_at(const Json& object, const char* key) {
    const Json& value = at(object, {key});
    if (!value.is_number_integer()) {
        throw Error(ErrorKind::system, fmt::format("GitHub's answer has no '{}'", key), "check --api-url");
    }
    return value.get<std::int64_t>();
}

bool is_plain_name(std::string_view name) {
    const auto is_plain = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
    };
    return name.find_first_not_of('.') != std::string_view::npos && std::ranges::all_of(name, is_plain);
}

Pull pull_of(const Json& item) {
    const std::string head_repository = text_at(item, {"head", "repo", "full_name"});
    Pull pull{.number = static_cast<int>(number_at(item, "number")),
              .description = text_at(item, {"body"}),
              .url = text_at(item, {"html_url"}),
              .author = text_at(item, {"user", "login"}),
              .updated = text_at(item, {"updated_at"}),
              .is_open = text_at(item, {"state"}) != "closed",
              .head = text_at(item, {"head", "sha"}),
              .head_owner = head_repository.substr(0, head_repository.find('/')),
              .is_from_fork =
                  head_repository.empty() || head_repository != text_at(item, {"base", "repo", "full_name"}),
              .target = text_at(item, {"base", "ref"})};
    for (const Json& label : at(item, {"labels"})) {
        pull.labels.push_back(text_at(label, {"name"}));
    }
    if (pull.head.size() < 40 || pull.head.find_first_not_of("0123456789abcdef") != std::string::npos) {
        throw Error(ErrorKind::system, fmt::format("GitHub names no commit as the head of #{}", pull.number));
    }
    return pull;
}

/// At most 140 characters, none of four bytes: GitHub refuses anything else.
std::string fit_for_status(const std::string& description) {
    std::string narrow;
    const std::string line = printable(description);
    for (std::size_t i = 0; i < line.size(); ++i) {
        const bool is_wide = static_cast<unsigned char>(line[i]) >= 0xF0U;
        narrow += is_wide ? '?' : line[i];
        i += is_wide ? 3 : 0;
    }
    return shortened(narrow, 140);
}

} // namespace

Project::Project(Api api, std::string name)
    : api_(std::move(api)), name_(std::move(name)), root_("/repos/" + name_) {
    const std::size_t slash = name_.find('/');
    if (slash == std::string::npos || !is_plain_name(name_.substr(0, slash)) ||
        !is_plain_name(name_.substr(slash + 1))) {
        throw Error(ErrorKind::bad_input, fmt::format("'{}' is not OWNER/REPO", name_));
    }
}

std::string Project::clone_url() const {
    const std::optional<Json> repository = api_.find(root_, 404);
    if (!repository) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("GitHub has no repository {} that this token can see", name_));
    }
    return text_at(*repository, {"clone_url"});
}

std::optional<std::string> Project::own_login() const {
    const std::optional<Json> user = api_.find("/user", 403);
    return user ? std::optional(text_at(*user, {"login"})) : std::nullopt;
}

// The field has the base roles alone: a maintainer is "write" there, and a triager "read".
bool Project::can_write(const std::string& login) const {
    if (!is_plain_name(login)) {
        return false; // a bot, or an account that is gone
    }
    const std::optional<Json> answer =
        api_.find(fmt::format("{}/collaborators/{}/permission", root_, login), 404);
    const std::string permission = answer ? text_at(*answer, {"permission"}) : "";
    return permission == "admin" || permission == "write";
}

std::vector<Pull> Project::open_pulls() const {
    std::vector<Pull> pulls;
    for (const Json& item : api_.list(root_ + "/pulls?state=open&sort=created&direction=asc")) {
        pulls.push_back(pull_of(item));
    }
    return pulls;
}

Pull Project::pull(int number) const {
    return pull_of(api_.get(fmt::format("{}/pulls/{}", root_, number)));
}

std::vector<Review> Project::reviews(int number) const {
    std::vector<Review> reviews;
    for (const Json& item : api_.list(fmt::format("{}/pulls/{}/reviews", root_, number))) {
        reviews.push_back(
            {text_at(item, {"user", "login"}), text_at(item, {"state"}), text_at(item, {"commit_id"})});
    }
    return reviews;
}

std::vector<Comment> Project::comments(int number) const {
    std::vector<Comment> comments;
    for (const Json& item : api_.list(fmt::format("{}/issues/{}/comments", root_, number))) {
        comments.push_back(
            {number_at(item, "id"), text_at(item, {"user", "login"}), text_at(item, {"body"})});
    }
    return comments;
}

std::string Project::add_comment(int number, const std::string& body) const {
    std::string author;
    const auto is_there = [&] {
        const std::vector<Comment> all = comments(number);
        const auto found = std::ranges::find(all, body, &Comment::body);
        author = found == all.end() ? "" : found->author;
        return found != all.end();
    };
    const std::optional<Json> made =
        api_.post(fmt::format("{}/issues/{}/comments", root_, number), {{"body", body}}, is_there);
    return made ? text_at(*made, {"user", "login"}) : author;
}

void Project::edit_comment(std::int64_t id, const std::string& body) const {
    api_.patch(fmt::format("{}/issues/comments/{}", root_, id), {{"body", body}});
}

void Project::delete_comment(std::int64_t id) const {
    api_.remove(fmt::format("{}/issues/comments/{}", root_, id));
}

std::optional<CommitStatus> Project::status(const std::string& commit, const std::string& context) const {
    for (const Json& item :
         api_.list(fmt::format("{}/commits/{}/statuses", root_, commit))) { // the newest first
        if (text_at(item, {"context"}) == context) {
            return CommitStatus{named<State>(text_at(item, {"state"}), "state"),
                                text_at(item, {"description"})};
        }
    }
    return std::nullopt;
}

void Project::set_status(const std::string& commit, const std::string& context, CommitStatus wanted) const {
    wanted.description = fit_for_status(wanted.description);
    const auto is_there = [&] { return status(commit, context) == wanted; };
    if (!is_there()) {
        api_.post(
            fmt::format("{}/statuses/{}", root_, commit),
            {{"state", name_of(wanted.state)}, {"description", wanted.description}, {"context", context}},
            is_there);
    }
}

} // namespace fuselab::bench::github
