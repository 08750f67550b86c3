// Requests to GitHub's REST API: the token, paging, rate limits and retries. The token goes to the API's own
// origin and nowhere else, and no error holds it.
#pragma once

#include "bench/system/http.hpp"

#include <nlohmann/json_fwd.hpp>

#include <functional>
#include <optional>
#include <string>

namespace fuselab::bench::github {

/// Sleeps, having told people why.
using Pause = std::function<void(double seconds, const std::string& reason)>;

class Api {
public:
    /// Throws for a URL that would carry the token over a network in the clear.
    Api(std::string url, std::string token, Pause pause);

    // Paths start at the API's root: "/user". An answer that is no success throws.
    [[nodiscard]] nlohmann::json get(const std::string& path) const;
    /// Empty when GitHub answers with `absent`, a status.
    [[nodiscard]] std::optional<nlohmann::json> find(const std::string& path, int absent) const;
    /// The items of every page.
    [[nodiscard]] nlohmann::json list(const std::string& path) const;
    void patch(const std::string& path, const nlohmann::json& body) const;
    /// What is gone already counts as removed.
    void remove(const std::string& path) const;

    /// A POST that fails may still have taken effect, so it is sent again only while `took_effect` says no.
    /// Gives what was made, where GitHub's answer came through.
    std::optional<nlohmann::json> post(const std::string& path, const nlohmann::json& body,
                                       const std::function<bool()>& took_effect) const;

private:
    /// Waits out rate limits and passing faults. Empty when `took_effect` ended the tries.
    std::optional<HttpResponse> send(HttpRequest request,
                                     const std::function<bool()>& took_effect = {}) const;
    [[nodiscard]] std::string on_own_origin(const std::string& url) const;

    std::string url_;
    std::string token_;
    Pause pause_;
};

/// How long a response asks its client to wait. Empty when it is no rate limit.
std::optional<double> rate_limit_seconds(const HttpResponse& response, double unix_seconds);

} // namespace fuselab::bench::github
