#include "bench/automation/github/api.hpp"

#include "engine/base/error.hpp"
#include "engine/base/numbers.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdint>
#include <ctime>

namespace fuselab::bench::github {
namespace {

using Json = nlohmann::json;

constexpr int most_tries = 6;
constexpr int most_faults = 3; // 1, 2 and 4 seconds apart

std::string header_of(const HttpResponse& response, const std::string& name) {
    const auto found = response.headers.find(name);
    return found == response.headers.end() ? "" : found->second;
}

std::optional<double> number_in(const HttpResponse& response, const std::string& name) {
    return leading_number<std::int64_t>(header_of(response, name));
}

bool is_redirect(const HttpResponse& response) {
    return response.status / 100 == 3 && response.headers.contains("location");
}

Json content_of(const HttpResponse& response, std::string_view method, const std::string& path) {
    Json content = Json::parse(response.body.empty() ? "null" : response.body, nullptr, false);
    if (response.succeeded() && !content.is_discarded()) {
        return content;
    }
    const bool has_message = content.is_object() && content["message"].is_string();
    const std::string cause =
        fmt::format("GitHub answered {} to {} {}: {}", response.status, method, path,
                    has_message ? content["message"].get<std::string>() : "no JSON message");
    switch (response.status) {
    case 401:
        throw Error(ErrorKind::bad_input, cause, "check the token");
    case 403:
    case 404:
        throw Error(ErrorKind::system, cause, "check the repository's name and the token's permissions");
    default:
        throw Error(ErrorKind::system, cause);
    }
}

std::string text_of(const Json& body) {
    return body.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// The URL with rel="next" in a `link` header.
std::optional<std::string> next_page(const std::string& link) {
    const std::size_t relation = link.find("rel=\"next\"");
    const std::size_t start = link.rfind('<', relation);
    if (relation == std::string::npos || start == std::string::npos) {
        return std::nullopt;
    }
    return link.substr(start + 1, link.find('>', start) - start - 1);
}

} // namespace

std::optional<double> rate_limit_seconds(const HttpResponse& response, double unix_seconds) {
    constexpr double longest_seconds = 3660; // limits are by the hour
    if (response.status != 403 && response.status != 429) {
        return std::nullopt;
    }
    if (const std::optional<double> seconds = number_in(response, "retry-after")) {
        return std::clamp(*seconds, 0.0, longest_seconds);
    }
    // Every response has the time of the next reset. It is meant only when nothing remains.
    const std::optional<double> remaining = number_in(response, "x-ratelimit-remaining");
    const std::optional<double> reset = number_in(response, "x-ratelimit-reset");
    if (reset && remaining.value_or(0) == 0) {
        return std::clamp(*reset - unix_seconds + 1, 1.0, longest_seconds);
    }
    const bool is_limit =
        response.status == 429 || remaining == 0 || response.body.find("rate limit") != std::string::npos;
    return is_limit ? std::optional(60.0) : std::nullopt;
}

Api::Api(std::string url, std::string token, Pause pause)
    : url_(std::move(url)), token_(std::move(token)), pause_(std::move(pause)) {
    url_.erase(url_.find_last_not_of('/') + 1);
    if (const Origin origin = origin_of(url_); origin.scheme != "https" && !origin.is_loopback()) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("http:// would send the token to {} in the clear", origin.host),
                    "use https://");
    }
}

std::string Api::on_own_origin(const std::string& url) const {
    if (const Origin origin = origin_of(url); origin != origin_of(url_)) {
        throw Error(ErrorKind::system, fmt::format("the API points to {}:{}, where the token must not go",
                                                   origin.host, origin.port));
    }
    return url;
}

std::optional<HttpResponse> Api::send(HttpRequest request, const std::function<bool()>& took_effect) const {
    request.headers = {{"Accept", "application/vnd.github+json"},
                       {"Authorization", "Bearer " + token_},
                       {"Content-Type", "application/json"},
                       {"X-GitHub-Api-Version", "2022-11-28"}};
    for (int tries = 1, faults = 0;; ++tries) {
        const bool may_retry = tries < most_tries && faults < most_faults;
        std::string fault;
        try {
            HttpResponse response = http_request(request);
            const std::optional<double> limit =
                rate_limit_seconds(response, static_cast<double>(std::time(nullptr)));
            if (!may_retry || (!limit && !is_redirect(response) && response.status < 500)) {
                return response;
            }
            if (limit) {
                pause_(*limit, "GitHub's rate limit");
                continue;
            }
            if (is_redirect(response)) { // a repository that was renamed
                request.url = on_own_origin(header_of(response, "location"));
                continue;
            }
            fault = fmt::format("GitHub answered {}", response.status);
        } catch (const Error& error) {
            if (!may_retry || error.kind() != ErrorKind::system) {
                throw;
            }
            fault = error.what();
        }
        pause_(1U << static_cast<unsigned>(faults++), fault);
        if (took_effect && took_effect()) {
            return std::nullopt;
        }
    }
}

Json Api::get(const std::string& path) const {
    return content_of(*send({.url = url_ + path}), "GET", path);
}

std::optional<Json> Api::find(const std::string& path, int absent) const {
    const HttpResponse response = *send({.url = url_ + path});
    const bool is_absent = response.status == absent && !rate_limit_seconds(response, 0);
    return is_absent ? std::nullopt : std::optional(content_of(response, "GET", path));
}

Json Api::list(const std::string& path) const {
    constexpr int most_pages = 1000;
    Json items = Json::array();
    std::optional<std::string> url =
        url_ + path + (path.find('?') == std::string::npos ? "?" : "&") + "per_page=100";
    for (int pages = 0; url; ++pages) {
        const HttpResponse response = *send({.url = on_own_origin(*url)});
        const Json page = content_of(response, "GET", path);
        if (!page.is_array() || pages == most_pages) {
            throw Error(ErrorKind::system,
                        fmt::format("GitHub's answer to GET {} is not a list that ends", path));
        }
        items.insert(items.end(), page.begin(), page.end());
        url = next_page(header_of(response, "link"));
    }
    return items;
}

void Api::patch(const std::string& path, const Json& body) const {
    content_of(*send({.method = "PATCH", .url = url_ + path, .body = text_of(body)}), "PATCH", path);
}

void Api::remove(const std::string& path) const {
    if (const HttpResponse response = *send({.method = "DELETE", .url = url_ + path});
        response.status != 404) {
        content_of(response, "DELETE", path);
    }
}

std::optional<Json> Api::post(const std::string& path, const Json& body,
                              const std::function<bool()>& took_effect) const {
    const std::optional<HttpResponse> response =
        send({.method = "POST", .url = url_ + path, .body = text_of(body)}, took_effect);
    return response ? std::optional(content_of(*response, "POST", path)) : std::nullopt;
}

} // namespace fuselab::bench::github
