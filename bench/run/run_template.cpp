#include "bench/run/run_template.hpp"

#include "bench/config/profile.hpp"
#include "bench/config/values.hpp"
#include "bench/run/comparison.hpp"
#include "bench/system/interrupt.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench {

Options RunTemplate::options(std::vector<std::string> withheld) {
    withheld.insert(withheld.end(), {"base", "patch", "ablate", "onto", "remote", "title", "on", "parallel",
                                     "ssh-option", "sbatch-option", "remote-program"});
    RunRequest unused;
    Options options{{"profile", "PROFILE",
                     "A TOML file of the options of fuselab run, or a shipped one; flags win",
                     [this](const std::string& text) { profile_ = expand_home(text); }}};
    for (Option& option : run_options(unused)) {
        if (std::ranges::count(withheld, option.name) == 0) {
            option.apply = [this, name = option.name](const std::string& value) {
                flags_.emplace_back(name, value);
            };
            options.push_back(std::move(option));
        }
    }
    return options;
}

RunRequest RunTemplate::request() const {
    RunRequest request;
    const Options options = run_options(request);
    std::vector<Assignment> flags;
    flags.reserve(flags_.size());
    for (const auto& [name, value] : flags_) {
        flags.push_back({find_flag(options, "--" + name).option, value, "--" + name});
    }
    apply_all(profile_.empty() ? std::vector<Assignment>() : read_profile(profile_, options), flags);
    if (request.fleet
            .uses_jobs()) { // a job is made from settings, and would have neither these arms nor a sandbox
        throw Error(ErrorKind::bad_input, "these runs cannot be sent out as jobs",
                    "take `on` and `parallel` out of " + profile_);
    }
    request.can_resume = false;
    request.arms.bases.clear();
    request.arms.patches.clear();
    request.arms.build.onto.clear();
    request.arms.build.remote.clear();
    request.ablated.clear();
    return request;
}

Run RunTemplate::run(const RunRequest& request, const std::vector<std::string>& more,
                     RunContext context) const {
    std::vector<std::string>& words = context.command_line = {"fuselab", "run"};
    if (!profile_.empty()) {
        words.push_back(profile_);
    }
    for (const auto& [name, value] : flags_) {
        words.push_back(fmt::format("--{}={}", name, value));
    }
    words.insert(words.end(), {"--base", request.arms.bases.at(0), "--patch", request.arms.patches.at(0)});
    words.insert(words.end(), more.begin(), more.end());
    try {
        Run done = run_comparison(completed(request), context);
        throw_if_interrupted();
        return done;
    } catch (const std::exception&) {
        interrupt_in(std::nullopt); // the limit was this run's alone
        throw;
    }
}

} // namespace fuselab::bench
