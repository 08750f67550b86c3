#include "bench/arms/build/history.hpp"

#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fuselab::bench::builder {
namespace {

std::vector<Branch> main_branches(const Repository& repository) {
    GitCall list{{"for-each-ref", "--format=%(objectname) %(refname:short)"}};
    for (const std::string place : {"refs/heads/", "refs/remotes/upstream/", "refs/remotes/origin/"}) {
        list.arguments.insert(list.arguments.end(), {place + "master", place + "main", place + "HEAD"});
    }
    std::vector<Branch> branches;
    for (const std::string& line : entries_of(repository.run(list), '\n')) {
        branches.push_back({line.substr(line.find(' ') + 1), line.substr(0, line.find(' '))});
    }
    return branches;
}

std::optional<ForkPoint> merge_base(const Repository& repository, const std::string& tip,
                                    const Branch& branch) {
    const Captured found = repository.attempt({{"merge-base", tip, branch.commit}});
    if (!found.exit.succeeded()) {
        return std::nullopt;
    }
    return ForkPoint{entries_of(found.output, '\n').at(0), branch.name};
}

/// git's own reason, without its notes on falling back from a three-way merge.
std::string reason_in(const std::string& errors) {
    const std::vector<std::string> lines = entries_of(errors, '\n');
    for (const std::string& line : lines) {
        if (line.starts_with("U ")) {
            return "it conflicts in " + line.substr(2);
        }
    }
    for (const std::string& line : lines) {
        if (line.starts_with("error: ") && line.find("necessary blob") == std::string::npos) {
            return replaced(line.substr(7), "<stdin>:", "line "); // newer gits name the diff so
        }
    }
    return lines.empty() ? "git gives no reason" : lines.back();
}

/// The diff as it was before an editor or a mail program gave every line a carriage return or took its last
/// newline.
std::string with_plain_line_ends(std::string plain) {
    if (!plain.ends_with('\n')) {
        plain += '\n';
    }
    return replaced(plain, "\r\n", "\n");
}

} // namespace

std::optional<ForkPoint> fork_point(const Repository& repository, const std::string& tip,
                                    std::vector<Branch> further) {
    std::ranges::copy(main_branches(repository), std::back_inserter(further));
    std::optional<ForkPoint> newest;
    std::optional<ForkPoint> whole; // a branch that contains the tip tells nothing of where it began
    for (const Branch& branch : further) {
        const std::optional<ForkPoint> point = merge_base(repository, tip, branch);
        if (point && point->commit == tip) {
            whole = point;
        } else if (point && (!newest || !repository.is_ancestor(point->commit, newest->commit))) {
            newest = point;
        }
    }
    if (newest || whole) {
        return newest ? newest : whole;
    }
    const std::optional<std::string> head = repository.find_commit("HEAD");
    return head ? merge_base(repository, tip, {"HEAD", *head}) : std::nullopt;
}

std::string apply_diff(const Repository& repository, const std::string& parent, const std::string& diff) {
    const ScratchFolder scratch = repository.scratch();
    const std::filesystem::path index = scratch.path() / "index";
    const std::string plain = with_plain_line_ends(diff);
    std::string reason;
    for (const auto& [text, strip] : {std::pair{&diff, "-p1"}, {&plain, "-p1"}, {&plain, "-p0"}}) {
        repository.run({{"read-tree", parent}, index});
        const Captured applied = repository.attempt(
            {{"apply", "--cached", "--3way", "--whitespace=nowarn", strip}, index, {}, *text});
        if (applied.exit.succeeded()) {
            return repository.commit_index(index, parent);
        }
        reason = reason.empty() ? reason_in(applied.errors) : reason;
    }
    if (contains(reason, "corrupt patch") || contains(reason, "No valid patches")) {
        throw Error(ErrorKind::bad_input, "the diff is damaged: " + reason.substr(0, reason.find(" (allow")),
                    "make it again with `git diff --no-color --output FILE`, and pack it to pass it on");
    }
    throw Error(ErrorKind::bad_input,
                fmt::format("the change does not apply to {}: {}", abbreviated(parent), reason),
                "rebase it, or let --onto name the commit that it was made for");
}

std::string transplant(const Repository& repository, const std::string& start, const std::string& tip,
                       const std::string& parent) {
    if (start == parent) {
        return tip;
    }
    const std::string diff =
        repository.run({{"diff-tree", "-p", "-M", "--binary", "--full-index", start, tip}});
    return diff.empty() ? parent : apply_diff(repository, parent, diff + "\n");
}

} // namespace fuselab::bench::builder
