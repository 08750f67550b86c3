// fuselab watch OWNER/REPO: measures each new head of its pull requests, and reports on them there.
#include "bench/automation/github/head_runner.hpp"
#include "bench/automation/github/visits.hpp"
#include "bench/cli/subcommands.hpp"
#include "bench/config/values.hpp"
#include "bench/run/progress.hpp"
#include "bench/system/files.hpp"
#include "bench/system/folders.hpp"
#include "bench/system/interrupt.hpp"
#include "bench/system/machine.hpp"
#include "bench/system/own_environment.hpp"
#include "bench/system/sha256.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

namespace fuselab::bench {
namespace {

namespace fs = std::filesystem;
using github::Pull;

struct WatchRequest {
    RunTemplate runs;
    Confinement confinement;
    github::WatchSettings settings;
    std::string api_url = "https://api.github.com";
    std::string git_url;
    std::string token_file;
    std::string label;
    std::vector<int> pulls;
    bool once = false;
    double interval_seconds = 120;
};

void pause_and_tell(double seconds, const std::string& reason) {
    Progress().lasting(fmt::format("waiting {:.0f} s: {}", seconds, reason));
    pause_for(seconds);
}

std::string read_token(const std::string& file) {
    std::string token =
        file.empty() ? environment_value("GITHUB_TOKEN").value_or("") : read_file(expand_home(file), 4096);
    if (token.empty() && file.empty()) {
        token = environment_value("GH_TOKEN").value_or("");
    }
    token.erase(0, token.starts_with("\xEF\xBB\xBF") ? 3 : 0);
    token = std::string(trimmed(token));
    if (token.empty()) {
        throw Error(ErrorKind::bad_input, "there is no token", "set GITHUB_TOKEN, or give --token-file");
    }
    if (std::ranges::any_of(
            token, [](unsigned char letter) { return letter <= ' ' || letter > '~' || letter == '='; })) {
        throw Error(ErrorKind::bad_input, "the token holds a character that no token has",
                    "give the token alone, in UTF-8");
    }
    return token;
}

/// Those that were asked for.
std::vector<Pull> wanted_pulls(const github::Project& project, const WatchRequest& request) {
    std::vector<Pull> pulls = request.pulls.empty() ? project.open_pulls() : std::vector<Pull>();
    for (const int number : request.pulls) {
        pulls.push_back(project.pull(number));
    }
    std::erase_if(pulls, [&](const Pull& pull) {
        return !request.label.empty() && std::ranges::count(pull.labels, request.label) == 0;
    });
    return pulls;
}

github::WatchSettings settings_of(const WatchRequest& request) {
    github::WatchSettings settings = request.settings;
    if (request.runs.profile().empty()) {
        throw Error(ErrorKind::bad_input, "--profile is missing",
                    "name a TOML file that says what to measure");
    }
    if (settings.machine.empty()) {
        settings.machine = host_name() + "/" + fs::path(request.runs.profile()).stem().string();
    }
    if (settings.webhook.empty()) {
        settings.webhook = environment_value("FUSELAB_WEBHOOK").value_or("");
    }
    try {
        static_cast<void>(settings.webhook.empty() ? Origin() : origin_of(settings.webhook));
    } catch (const Error& error) {
        throw error.within("the webhook");
    }
    return settings;
}

int watch(const WatchRequest& request, const Invocation& invocation) {
    catch_interrupts();
    github::WatchSettings settings = settings_of(request);
    const std::string token = read_token(request.token_file);
    EnvironmentChanges secrets = without_variables_holding(token);
    secrets.insert(
        {{"GITHUB_TOKEN", std::nullopt}, {"GH_TOKEN", std::nullopt}, {"FUSELAB_WEBHOOK", std::nullopt}});
    const ScopedEnvironment without_secrets(secrets);
    const github::Project project({request.api_url, token, pause_and_tell}, invocation.operands.front());

    const std::string identity =
        fmt::format("{} {} {}", request.api_url, lower_case(project.name()), settings.machine);
    const fs::path folder =
        fs::weakly_canonical(fs::absolute(cache_folder())) / "watch" / sha256(identity).substr(0, 16);
    make_folders(folder);
    FileLock lock(folder / "lock");
    if (!settings.dry_run && !lock.try_lock()) {
        throw Error(ErrorKind::system,
                    fmt::format("{} is being watched as {} already", project.name(), settings.machine));
    }
    Store store(invocation.database());
    Confinement confinement = request.confinement;
    confinement.secrets = {expand_home(request.token_file), invocation.database(),
                           environment_value("HOME").value_or("")};
    std::erase(confinement.secrets, "");
    std::ranges::for_each(confinement.secrets, [](fs::path& secret) { secret = absolute(secret); });
    const HeadRunner runner(request.runs, invocation.context(), confinement, folder, folder / "mirror.git");

    const std::string git_url = request.git_url.empty() ? project.clone_url() : request.git_url;
    const github::Mirror mirror(folder / "mirror.git", git_url,
                                github::shares_token(request.api_url, git_url) ? token : "");
    if (settings.login.empty()) {
        settings.login = project.own_login().value_or("github-actions[bot]");
    }
    github::Watcher watcher(project, mirror, store, settings,
                            [&](const github::Job& job) { return runner.measure(job); });
    if (request.once || settings.dry_run) {
        const Visits visits = visit_once(watcher, wanted_pulls(project, request));
        invocation.print(visits.answer);
        return visits.has_failed ? exit_status(Verdict::not_measured) : 0;
    }
    keep_watching(watcher, [&] { return wanted_pulls(project, request); }, request.interval_seconds);
}

Apply gigabytes_into(std::int64_t& bytes) {
    return [&bytes](const std::string& text) {
        const double gigabytes = parse_number(text);
        if (gigabytes < 1e-3 || gigabytes > 1e6) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("expected 0.001 to 1000000 gigabytes, not '{}'", text));
        }
        bytes = static_cast<std::int64_t>(gigabytes * 1e9);
    };
}

Options watch_options(WatchRequest& request) {
    Options options{
        {"once", "", "Visit each pull request once and end, for cron or CI", into(request.once),
         Arity::toggle},
        {"dry-run", "", "Say what would be measured; build and post nothing", into(request.settings.dry_run),
         Arity::toggle},
        {"interval", "2m", "The time between polls [2m]",
         [&](const std::string& text) { request.interval_seconds = parse_seconds(text); }},
        {"pr", "N", "Only this pull request",
         for_each_part([&](const std::string& text) { request.pulls.push_back(parse_integer(text, 1)); }),
         Arity::many},
        {"label", "NAME", "Only pull requests with this label", into(request.label)},
        {"name", "NAME", "This machine, in its status and the comment [HOST/PROFILE]",
         into(request.settings.machine)},
        {"api-url", "URL", "For GitHub Enterprise: https://HOST/api/v3", into(request.api_url)},
        {"git-url", "URL", "Where to fetch from [the repository's clone URL]", into(request.git_url)},
        {"token-file", "FILE", "Holds the token [$GITHUB_TOKEN, or $GH_TOKEN]", into(request.token_file)},
        {"login", "NAME", "The account that an app's token posts as [github-actions[bot]]",
         into(request.settings.login)},
        {"webhook", "URL", "Also post each alert here, as JSON [$FUSELAB_WEBHOOK]",
         into(request.settings.webhook)},
        {"cache-limit", "GB", "Remove the least recently used builds beyond this [30]",
         into(request.confinement.cache_gigabytes, 0)}};
    add_group(options, "Sandbox",
              {{"sandbox-path", "PATH", "Let builds and arms read this too", into(request.confinement.shown),
                Arity::many},
               {"sandbox-env", "NAME", "Let them see this variable too",
                for_each_part(into(request.confinement.variables)), Arity::many},
               {"sandbox-memory", "GB", "Stop a build or an arm that takes more [3/4 of the machine's]",
                gigabytes_into(request.confinement.caps.memory_bytes)},
               {"sandbox-threads", "N", "Or that has more processes and threads [4096]",
                into(request.confinement.caps.threads, 1)},
               {"sandbox-disk", "GB", "Or whose files take more [30]",
                gigabytes_into(request.confinement.caps.disk_bytes)},
               {"no-sandbox", "", "Run them unconfined, where they can reach the token",
                into(request.confinement.waived), Arity::toggle}});
    std::ranges::move(request.runs.options({"repo"}), std::back_inserter(options));
    return options;
}

} // namespace

Subcommand watch_command() {
    const auto request = std::make_shared<WatchRequest>();
    return {
        .name = "watch",
        .summary = "Measure each new head of a repository's pull requests, and comment on them",
        .examples =
            "  fuselab watch OWNER/REPO --profile gate.toml --dry-run\n"
            "  fuselab watch OWNER/REPO --profile gate.toml --name h100 --token-file ~/.config/fuselab/token",
        .operands = {"OWNER/REPO", "The repository on GitHub", 1, 1},
        .options = watch_options(*request),
        .run = [request](const Invocation& invocation) { return watch(*request, invocation); }};
}

} // namespace fuselab::bench
