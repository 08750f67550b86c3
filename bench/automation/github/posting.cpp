#include "bench/automation/github/posting.hpp"

#include "bench/config/values.hpp"
#include "bench/report/pages/trend.hpp"
#include "bench/system/sha256.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace fuselab::bench::github {
namespace {

/// One read, and a write if need be.
bool mend_comment(const Project& project, const std::string& login, const Pull& pull,
                  const Section& section) {
    std::vector<Comment> own = project.comments(pull.number);
    std::erase_if(own, [&](const Comment& comment) {
        return lower_case(comment.author) != lower_case(login) || !is_report(comment.body);
    });
    std::vector<Section> sections;
    for (const Comment& comment : own) {
        for (const Section& other : sections_in(comment.body)) {
            add_section(sections, other, pull.head);
        }
    }
    if (!add_section(sections, section, pull.head) && own.size() == 1 &&
        head_in(own.front().body) == pull.head) {
        return false;
    }
    const std::string body = compose_comment(sections, pull.head);
    if (own.empty()) {
        if (const std::string author = project.add_comment(pull.number, body);
            lower_case(author) != lower_case(login)) {
            throw Error(ErrorKind::bad_input, fmt::format("the token posts as {}, not as {}", author, login),
                        "give --login " + author);
        }
        return true;
    }
    // Two machines that both found no comment have both made one. The older stays.
    project.edit_comment(own.front().id, body);
    for (const Comment& spare : std::span(own).subspan(1)) {
        project.delete_comment(spare.id);
    }
    return true;
}

/// Chat services make mentions and links of these.
std::string for_chat(std::string text) {
    std::erase_if(
        text, [](char letter) { return std::string_view("<>@[]`").find(letter) != std::string_view::npos; });
    return printable(text);
}

} // namespace

// GitHub cannot write on condition that nothing changed since the read, so each write is read back.
bool ensure_comment(const Project& project, const std::string& login, const Pull& pull,
                    const Section& section) {
    constexpr int most_writes = 3;
    int writes = 0;
    while (writes < most_writes && mend_comment(project, login, pull, section)) {
        ++writes;
    }
    return writes > 0;
}

void send_webhook(const std::string& url, const Project& project, const Pull& pull, const Section& section) {
    const std::string line = fmt::format("{}#{} at {} on {}: {}", project.name(), pull.number,
                                         short_commit(section.head), section.gpu, section.summary);
    const nlohmann::ordered_json alert{
        {"id", sha256(fmt::format("{} {} {} {}", project.name(), pull.number, section.head, section.machine))
                   .substr(0, 32)},
        {"text", for_chat(line) + " " + pull.url},
        {"repository", project.name()},
        {"pull_request", pull.number},
        {"url", pull.url},
        {"head", section.head},
        {"machine", section.machine},
        {"gpu", section.gpu},
        {"verdict", name_of(section.verdict)}};
    const HttpResponse response =
        http_request({.method = "POST",
                      .url = url,
                      .headers = {{"Content-Type", "application/json"}},
                      .body = alert.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace)});
    if (!response.succeeded()) {
        throw Error(ErrorKind::system, fmt::format("the webhook answered {}", response.status),
                    "it will be sent again");
    }
}

} // namespace fuselab::bench::github
