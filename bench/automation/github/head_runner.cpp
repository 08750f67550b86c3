#include "bench/automation/github/head_runner.hpp"

#include "bench/arms/build/cache.hpp"
#include "bench/automation/github/clock_audit.hpp"
#include "bench/config/values.hpp"
#include "bench/core/arm_text.hpp"
#include "bench/system/folder_tree.hpp"
#include "bench/system/folders.hpp"
#include "bench/system/interrupt.hpp"
#include "bench/system/model_parts.hpp"
#include "bench/system/own_environment.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {
namespace {

namespace fs = std::filesystem;

constexpr double default_limit_seconds = 2 * 3600; // so that a build that hangs cannot stop the watch
constexpr double build_share = 0.8; // of that limit: a head that hangs must do so before the time runs out

fs::path whole_path(const std::string& path) {
    return fs::absolute(expand_home(path)).lexically_normal();
}

/// The sandbox has another working folder.
void make_whole(std::string& model) {
    if (std::error_code absent; fs::exists(whole_path(model), absent)) {
        model = whole_path(model);
    } else if (lower_case(model).ends_with(".gguf")) {
        throw Error(ErrorKind::bad_input, fmt::format("there is no model file '{}'", model));
    }
}

void make_empty(const fs::path& folder) {
    if (!remove_tree(folder)) {
        throw Error(ErrorKind::system, "cannot remove " + folder.string());
    }
    make_folders(folder);
}

} // namespace

HeadRunner::HeadRunner(const RunTemplate& runs, RunContext context, Confinement confinement,
                       const fs::path& folder, const fs::path& repository)
    : runs_(runs),
      context_(std::move(context)),
      confinement_(std::move(confinement)),
      cache_(folder / "cache"),
      scratch_(folder / "scratch") {
    make_folders(scratch_);
    const ScopedEnvironment confined(environment()); // an --env-script adds to what the arms will have
    request_ = runs.request();
    request_.arms.build.repository = repository;
    request_.arms.build.cache = cache_;
    request_.timing.alpha = std::min(request_.timing.alpha, github::alert_alpha);
    request_.timing.limit_seconds = request_.timing.limit_seconds.value_or(default_limit_seconds);
    request_.arms.build.patch_limit_seconds = build_share * *request_.timing.limit_seconds;
    context_.is_unattended = true;
    std::ranges::for_each(request_.matrix.models, make_whole);
    std::ranges::for_each(request_.matrix.controls, make_whole);
    if (!confinement_.waived) {
        request_.arms.build.sandbox = sandbox();
        request_.arms.build.sandbox->require_working();
    }
    RunRequest trial = request_;
    trial.arms.patches = {"pr:1"};
    completed(trial);
}

EnvironmentChanges HeadRunner::environment() const {
    if (confinement_.waived) {
        return {};
    }
    EnvironmentChanges changes = without_private_variables(confinement_.variables);
    changes["TMPDIR"] = scratch_;
    changes["CCACHE_DISABLE"] = "1"; // whoever can write to it chooses another arm's code
    // Git checks a head out from outside the sandbox, so its .gitattributes must find no filter to call.
    changes["GIT_CONFIG_GLOBAL"] = "/dev/null";
    changes["GIT_CONFIG_NOSYSTEM"] = "1";
    return changes;
}

Sandbox HeadRunner::sandbox() const {
    Sandbox sandbox{
        .readable = {cache_ / "builds", cache_ / "llama-workers", whole_path(cache_folder() / "models")},
        .secret = confinement_.secrets,
        .caps = confinement_.caps};
    for (const char* own : {"share/fuselab", "lib/fuselab"}) {
        if (const std::optional<fs::path> folder = find_support_file(own)) {
            sandbox.readable.push_back(whole_path(*folder));
        }
    }
    std::vector<std::string> models = request_.matrix.all_models();
    std::ranges::copy(request_.checks.draft_models(), std::back_inserter(models));
    if (const auto adapters = request_.matrix.sweeps.find(setting::lora.key);
        adapters != request_.matrix.sweeps.end()) {
        std::ranges::transform(adapters->second, std::back_inserter(models), to_text);
    }
    for (const std::string& model : models) {
        if (model.starts_with('/')) {
            std::ranges::copy(model_parts(model), std::back_inserter(sandbox.readable));
        }
    }
    for (const std::string& path : confinement_.shown) {
        if (std::error_code absent; !fs::exists(whole_path(path), absent)) {
            throw Error(ErrorKind::bad_input, fmt::format("--sandbox-path: there is no '{}'", path));
        }
        sandbox.readable.push_back(whole_path(path));
    }
    return sandbox;
}

Run HeadRunner::measure(const github::Job& job) const {
    RunRequest request = request_;
    request.title = job.title;
    request.arms.bases = {ArmText{ArmKind::git, job.merge_base.substr(0, 12)}.text()};
    request.arms.patches = {ArmText{ArmKind::pr, std::to_string(job.pull)}.text()};
    std::ranges::copy(job.expectations, std::back_inserter(request.census.expectations));
    std::vector<std::string> more{fmt::format("--alpha={}", request.timing.alpha)};
    if (!job.expectations.empty()) { // such flags replace the profile's, so all are spelt out
        for (const Expectation& expectation : request.census.expectations) {
            std::string words = expectation.text();
            more.push_back("--expect-" + words.replace(words.find(' '), 1, "="));
        }
    }

    builder::prune_cache(cache_,
                         {.keep_bytes = confinement_.cache_gigabytes * std::uintmax_t{1'000'000'000}});
    make_empty(scratch_);
    make_empty(cache_ / "llama-workers"); // an earlier head's headers may have gone into one
    const ScopedEnvironment confined(environment());
    github::ClockAudit audit;
    RunContext context = context_;
    context.on_timed = [&](const Arm& arm, const Load& load, const SelfTiming& timing) {
        audit.add(arm.text == request.arms.patches.front() ? Side::patch : Side::base, load, timing);
    };
    try {
        Run run = runs_.run(request, more, context);
        if (const std::optional<Failure> failure = audit.finding()) {
            for (Cell& cell : run.cells) {
                cell.failures.patch = cell.failures.patch.value_or(*failure);
            }
            Store(context.database).save(run);
        }
        return run;
    } catch (const Interrupted&) {
        if (was_signalled()) {
            throw;
        }
        interrupt_in(std::nullopt); // which ends this run, and not the watch
        throw Error(ErrorKind::system, "the time ran out before the arms were started",
                    "allow more with --time");
    }
}

} // namespace fuselab::bench
