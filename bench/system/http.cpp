#include "bench/system/http.hpp"

#include "bench/system/interrupt.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <curl/curl.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <memory>

namespace fuselab::bench {
namespace {

constexpr std::size_t body_limit_bytes = 64U << 20U;

void* open_library() {
    for (const char* name : {"libcurl.so.4", "libcurl-gnutls.so.4"}) {
        if (void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
            return library;
        }
    }
    throw Error(ErrorKind::unsupported, "HTTP needs libcurl.so.4, which cannot be loaded",
                "install libcurl4");
}

void* symbol(void* library, const char* name) {
    void* address = dlsym(library, name);
    if (address == nullptr) {
        throw Error(ErrorKind::unsupported, fmt::format("this libcurl lacks {}", name),
                    "install 7.62 or newer");
    }
    return address;
}

struct Curl {
    void* library = open_library();
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name of a member
#define CURL_FUNCTION(name)                                                                                  \
    decltype(&curl_##name) name = reinterpret_cast<decltype(name)>(symbol(library, "curl_" #name))
    CURL_FUNCTION(global_init);
    CURL_FUNCTION(easy_init);
    CURL_FUNCTION(easy_setopt);
    CURL_FUNCTION(easy_perform);
    CURL_FUNCTION(easy_getinfo);
    CURL_FUNCTION(easy_cleanup);
    CURL_FUNCTION(easy_strerror);
    CURL_FUNCTION(slist_append);
    CURL_FUNCTION(slist_free_all);
    CURL_FUNCTION(url);
    CURL_FUNCTION(url_set);
    CURL_FUNCTION(url_get);
    CURL_FUNCTION(url_cleanup);
    CURL_FUNCTION(free);
#undef CURL_FUNCTION
    // NOLINTEND(bugprone-macro-parentheses)

    Curl() { global_init(CURL_GLOBAL_DEFAULT); }
};

const Curl& curl() {
    static const Curl functions;
    return functions;
}

std::size_t take_body(char* bytes, std::size_t, std::size_t count, void* target) {
    std::string& body = *static_cast<std::string*>(target);
    body.append(bytes, count);
    return body.size() <= body_limit_bytes ? count : 0;
}

std::size_t take_header(char* bytes, std::size_t, std::size_t count, void* target) {
    const std::string_view line(bytes, count);
    if (const std::size_t colon = line.find(':'); colon != std::string::npos) {
        (*static_cast<HttpHeaders*>(target))[lower_case(line.substr(0, colon))] =
            trimmed(line.substr(colon + 1));
    }
    return count;
}

/// An exception must not pass through libcurl, so the transfer is ended and it is thrown again afterwards.
int stop_if_interrupted(void*, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    try {
        throw_if_interrupted();
        return 0;
    } catch (const Interrupted&) {
        return 1;
    }
}

using HeaderList = std::unique_ptr<curl_slist, decltype(Curl::slist_free_all)>;

HeaderList list_of(const HttpHeaders& headers) {
    // An empty Expect saves the wait for "100 Continue" before a large body.
    HeaderList list(curl().slist_append(nullptr, "Expect:"), curl().slist_free_all);
    for (const auto& [name, value] : headers) {
        if (value.find_first_of("\r\n") != std::string::npos) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("the value of the header {} holds a line break", name));
        }
        curl().slist_append(list.get(), fmt::format("{}: {}", name, value).c_str());
    }
    return list;
}

} // namespace

bool Origin::is_loopback() const {
    const bool is_address = host.find_first_not_of("0123456789.") == std::string::npos;
    return host == "localhost" || host == "[::1]" || (is_address && host.starts_with("127."));
}

Origin origin_of(const std::string& url) {
    const std::unique_ptr<CURLU, decltype(Curl::url_cleanup)> parsed(curl().url(), curl().url_cleanup);
    const auto part = [&](CURLUPart which) {
        char* text = nullptr;
        curl().url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
        const std::unique_ptr<char, decltype(Curl::free)> owner(text, curl().free);
        return lower_case(text == nullptr ? "" : text);
    };
    if (curl().url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
        (part(CURLUPART_SCHEME) != "http" && part(CURLUPART_SCHEME) != "https")) {
        throw Error(ErrorKind::bad_input, "expected a URL that starts with https:// or http://");
    }
    return {part(CURLUPART_SCHEME), part(CURLUPART_HOST), part(CURLUPART_PORT)};
}

HttpResponse http_request(const HttpRequest& request) {
    const Origin origin = origin_of(request.url);
    const HeaderList headers = list_of(request.headers);
    HttpResponse response;
    const std::unique_ptr<CURL, decltype(Curl::easy_cleanup)> transfer(curl().easy_init(),
                                                                       curl().easy_cleanup);
    const auto set = [&](CURLoption option, auto value) {
        curl().easy_setopt(transfer.get(), option, value);
    };
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_HTTPHEADER, headers.get());
    set(CURLOPT_USERAGENT, "fuselab");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout_seconds * 1000));
    set(CURLOPT_WRITEFUNCTION, &take_body);
    set(CURLOPT_WRITEDATA, &response.body);
    set(CURLOPT_HEADERFUNCTION, &take_header);
    set(CURLOPT_HEADERDATA, &response.headers);
    set(CURLOPT_XFERINFOFUNCTION, &stop_if_interrupted);
    set(CURLOPT_NOPROGRESS, 0L);
    if (origin.is_loopback()) {
        set(CURLOPT_PROXY, "");
    }
    if (request.method != "GET") {
        set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
        set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
        set(CURLOPT_POSTFIELDS, request.body.c_str());
    }

    if (const CURLcode code = curl().easy_perform(transfer.get()); code != CURLE_OK) {
        throw_if_interrupted();
        const bool is_too_long = response.body.size() > body_limit_bytes;
        throw Error(ErrorKind::system,
                    fmt::format("no answer from {}:{}: {}", origin.host, origin.port,
                                is_too_long ? "it is over 64 MiB" : curl().easy_strerror(code)));
    }
    long status = 0;
    curl().easy_getinfo(transfer.get(), CURLINFO_RESPONSE_CODE, &status);
    response.status = static_cast<int>(status);
    return response;
}

} // namespace fuselab::bench
