#include "bench/automation/bisect/bisection.hpp"

#include "bench/arms/build/repository.hpp"
#include "bench/automation/bisect/search.hpp"
#include "bench/core/arm_text.hpp"
#include "bench/run/progress.hpp"
#include "bench/system/folders.hpp"
#include "engine/base/error.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

namespace fuselab::bench::bisect {
namespace {

struct Commit {
    std::string name;
    std::string subject;
};

/// From GOOD to BAD along first parents, so that a merged branch counts as one step.
std::vector<Commit> line_of_commits(const builder::Repository& repository, const std::string& good_end,
                                    const std::string& bad_end) {
    const std::string good = repository.commit_of(git_name(good_end));
    const std::string bad = repository.commit_of(git_name(bad_end));
    if (good == bad || !repository.is_ancestor(good, bad)) {
        throw Error(ErrorKind::bad_input, fmt::format("{} does not come before {}", good_end, bad_end),
                    "give the older, good commit first");
    }
    const auto log = [&](const std::string& which, const std::string& revisions) {
        return repository.run({{"log", "--no-show-signature", "--format=%H %s", "--reverse", "--first-parent",
                                which, revisions, "--"}});
    };
    std::vector<Commit> commits;
    for (const std::string& line :
         builder::entries_of(log("-1", good) + "\n" + log("--no-decorate", good + ".." + bad), '\n')) {
        commits.push_back({line.substr(0, line.find(' ')), line.substr(line.find(' ') + 1)});
    }
    // Where GOOD came in by a merge, the first parents before that merge lack its work.
    commits.erase(commits.begin() + 1,
                  std::find_if(commits.begin() + 1, commits.end(), [&](const Commit& commit) {
                      return repository.is_ancestor(good, commit.name);
                  }));
    return commits;
}

using builder::abbreviated;

builder::Repository open_repository(const std::filesystem::path& folder) {
    make_folders(cache_folder());
    return {folder, std::filesystem::canonical(cache_folder())};
}

struct Trial {
    std::size_t base = 0; // places in the line
    std::size_t patch = 0;
    std::int64_t run = 0;
    Reading reading;
};

class Bisection {
public:
    Bisection(const RunTemplate& runs, const Both<std::string>& ends, const RunContext& context)
        : runs_(runs),
          ends_(ends),
          context_(context),
          request_(runs.request()),
          commits_(line_of_commits(open_repository(request_.arms.build.repository), ends.base, ends.patch)),
          expectations_(std::exchange(request_.census.expectations, {})) {
        if (request_.arms.own.base != request_.arms.own.patch) {
            throw Error(ErrorKind::bad_input, "the arms of a bisection may differ in their commit alone",
                        "leave out what is set for the base or the patch only");
        }
        request_.title = fmt::format("bisect {}..{}", abbreviated(commits_.front().name),
                                     abbreviated(commits_.back().name));
        request_.timing.skipped = request_.timing.skipped || !expectations_.empty();
    }

    Finding run() {
        const Run ends = compare(0, commits_.size() - 1);
        for (const Arm& arm : ends.arms) {
            if (arm.build_failure) {
                throw Error(ErrorKind::bad_input, arm.build_failure->message, "both ends must build");
            }
        }
        const std::optional<Symptom> symptom = symptom_in(ends, expectations_);
        if (!symptom) {
            return {{{why_no_search(ends)}, json_of({}, {}, false)}};
        }
        note({0, commits_.size() - 1, ends.id, read(ends, *symptom)});
        narrow_to(*symptom);
        const auto try_pair = [&](std::size_t base, std::size_t patch) {
            const Run done = compare(base, patch);
            return note({base, patch, done.id, read(done, *symptom)});
        };
        const auto [good, bad] =
            search(commits_.size(), [&](std::size_t place) { return try_pair(0, place); });
        // One misjudged step would name an innocent commit, and a loss may be spread over several.
        const bool confirmed = good == 0 || try_pair(good, bad) == Mark::bad;
        const std::span suspects = std::span(commits_).subspan(good + 1, bad - good);
        const std::string what = describe(*symptom, ends);
        return {{document_of(what, suspects, confirmed), json_of(what, suspects, confirmed)},
                suspects.size() == 1 && confirmed};
    }

private:
    Run compare(std::size_t base, std::size_t patch) {
        request_.arms.bases = {ArmText{ArmKind::git, abbreviated(commits_[base].name)}.text()};
        request_.arms.patches = {ArmText{ArmKind::git, abbreviated(commits_[patch].name)}.text()};
        return runs_.run(
            request_,
            {request_.timing.skipped ? "--quick" : fmt::format("--delta={}", request_.timing.delta_percent)},
            context_);
    }

    [[nodiscard]] Heading why_no_search(const Run& ends) const {
        const std::string pair = fmt::format("{} against {}", ends_.patch, ends_.base);
        const std::string more = fmt::format("see fuselab show {}", ends.id);
        switch (verdict_of(ends)) {
        case Verdict::inconclusive:
            return {{"Undecided", Tone::caution},
                    fmt::format("{} needs more rounds, by --max-blocks or --time; {}", pair, more)};
        case Verdict::not_measured:
            return {{"Undecided", Tone::caution}, fmt::format("{} could not be measured; {}", pair, more)};
        default:
            return {{"Nothing to find", Tone::caution}, fmt::format("{} shows no loss; {}", pair, more)};
        }
    }

    /// Later runs measure only what tells good from bad. With delta at the threshold, a cell goes on until
    /// its interval is on one side of that.
    void narrow_to(const Symptom& symptom) {
        if (const auto* lost = std::get_if<LostSpeed>(&symptom)) {
            request_.timing.delta_percent = lost->threshold_percent;
            request_.census.skipped = true;
        } else if (!std::holds_alternative<FailedCell>(symptom)) {
            request_.timing.skipped = true;
        }
    }

    Mark note(const Trial& trial) {
        Progress().lasting(fmt::format("{} is {}: {}", abbreviated(commits_[trial.patch].name),
                                       name_of(trial.reading.mark), trial.reading.evidence));
        return trials_.emplace_back(trial).reading.mark;
    }

    [[nodiscard]] Document document_of(const std::string& what, std::span<const Commit> suspects,
                                       bool confirmed) const {
        const std::string who = suspects.size() == 1 ? abbreviated(suspects.front().name)
                                                     : fmt::format("One of {} commits", suspects.size());
        Table named{.columns = {{}, {}}};
        for (const Commit& commit : suspects) {
            named.rows.push_back({{commit.name, Tone::code}, commit.subject});
        }
        Table steps{.columns = {{"run", Align::right}, {"commit"}, {"against"}, {"mark"}, {"evidence"}}};
        for (const Trial& trial : trials_) {
            constexpr std::array tones{Tone::good, Tone::bad, Tone::caution}; // by Mark
            steps.rows.push_back({std::to_string(trial.run),
                                  {abbreviated(commits_[trial.patch].name), Tone::code},
                                  {abbreviated(commits_[trial.base].name), Tone::code},
                                  {std::string(name_of(trial.reading.mark)),
                                   tones.at(static_cast<std::size_t>(trial.reading.mark))},
                                  trial.reading.evidence});
        }
        return {Heading{{who + " " + what, confirmed ? Tone::strong : Tone::caution},
                        confirmed ? ""
                                  : "(not confirmed against the good commit before it: the loss may be "
                                    "spread over several)"},
                named, steps};
    }

    [[nodiscard]] Json json_of(const std::string& what, std::span<const Commit> suspects,
                               bool confirmed) const {
        Json json{{"symptom", what.empty() ? Json() : Json(what)},
                  {"commit", suspects.size() == 1 ? Json(suspects.front().name) : Json()},
                  {"confirmed", confirmed},
                  {"suspects", Json::array()},
                  {"steps", Json::array()}};
        for (const Commit& commit : suspects) {
            json["suspects"].push_back({{"commit", commit.name}, {"subject", commit.subject}});
        }
        for (const Trial& trial : trials_) {
            json["steps"].push_back({{"run", trial.run},
                                     {"commit", commits_[trial.patch].name},
                                     {"against", commits_[trial.base].name},
                                     {"mark", name_of(trial.reading.mark)},
                                     {"evidence", trial.reading.evidence}});
        }
        return json;
    }

    const RunTemplate& runs_;
    const Both<std::string>& ends_;
    const RunContext& context_;
    RunRequest request_;
    std::vector<Commit> commits_;
    std::vector<Expectation> expectations_;
    std::vector<Trial> trials_;
};

} // namespace

Finding find_commit(const RunTemplate& runs, const Both<std::string>& ends, const RunContext& context) {
    return Bisection(runs, ends, context).run();
}

} // namespace fuselab::bench::bisect
