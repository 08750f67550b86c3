#include "bench/automation/github/mirror.hpp"

#include "bench/system/files.hpp"
#include "bench/system/own_environment.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>

namespace fuselab::bench::github {
namespace {

std::string base64(const std::string& bytes) {
    std::string text(4 * ((bytes.size() + 2) / 3), '\0');
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                    reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()));
    return text;
}

} // namespace

Mirror::Mirror(std::filesystem::path folder, std::string url, const std::string& token)
    : folder_(std::move(folder)), url_(std::move(url)) {
    if (!token.empty()) {
        credentials_ = {{"GIT_CONFIG_COUNT", "2"},
                        {"GIT_CONFIG_KEY_0", fmt::format("http.{}.extraHeader", url_)},
                        {"GIT_CONFIG_VALUE_0", "Authorization: Basic " + base64("x-access-token:" + token)},
                        {"GIT_CONFIG_KEY_1", "http.followRedirects"},
                        {"GIT_CONFIG_VALUE_1", "false"}};
    }
}

std::string Mirror::git(std::vector<std::string> arguments, EnvironmentChanges environment) const {
    constexpr double limit_seconds = 3600;
    const std::string step = arguments.front();
    arguments.insert(arguments.begin(), {"git", "-c", "gc.autoDetach=false"});
    environment["GIT_DIR"] = folder_;
    environment.merge(git_environment());
    const Captured result = capture({arguments, environment}, {.deadline = deadline_in(limit_seconds)});
    if (!result.exit.succeeded()) {
        throw Error(ErrorKind::system,
                    fmt::format("git {} {}{}", step, result.exit.describe(),
                                result.errors.empty() ? "" : ": " + last_lines(result.errors, 1)));
    }
    return last_lines(result.output, 1);
}

std::optional<std::string> Mirror::fetch(const Pull& pull) const {
    const std::string head = fmt::format("refs/pull/{}/head", pull.number);
    make_folders(folder_);
    git({"init", "--quiet", "--bare"});
    git({"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", url_, fmt::format("+{0}:{0}", head),
         fmt::format("+refs/heads/{}:refs/target", pull.target)},
        credentials_);
    if (git({"rev-parse", "--verify", head}) != pull.head) {
        return std::nullopt;
    }
    return git({"merge-base", "refs/target", pull.head});
}

bool shares_token(const std::string& api_url, const std::string& clone_url) {
    if (!clone_url.starts_with("https://") && !clone_url.starts_with("http://")) {
        return false;
    }
    const Origin api = origin_of(api_url);
    const Origin clone = origin_of(clone_url);
    return api == clone || api == Origin{clone.scheme, "api." + clone.host, clone.port};
}

} // namespace fuselab::bench::github
