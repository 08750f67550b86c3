#include "bench/automation/bisect/commits.hpp"

#include "bench/core/arm_text.hpp"
#include "engine/base/error.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fuselab::bench::bisect {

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

} // namespace fuselab::bench::bisect
