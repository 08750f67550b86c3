#include "bench/arms/build/sources.hpp"

#include "bench/arms/build/builder.hpp"
#include "bench/arms/build/history.hpp"
#include "bench/arms/build/patch_file.hpp"
#include "bench/arms/build/pull_request.hpp"
#include "bench/arms/build/worktree.hpp"
#include "bench/config/values.hpp"
#include "bench/core/arm.hpp"
#include "bench/core/arm_text.hpp"
#include "bench/system/sha256.hpp"
#include "engine/base/error.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fuselab::bench::builder {
namespace {

/// An arm as far as its own text settles it.
struct Change {
    Source source;
    std::optional<ForkPoint> start;
};

class Pinner {
public:
    Pinner(const Repository& repository, const BuildOptions& options, std::vector<std::string>& warnings)
        : repository_(repository), options_(options), warnings_(warnings) {
        if (!options.onto.empty()) {
            const std::string name = git_name(options.onto);
            onto_ = Branch{name, repository.commit_of(name)};
        }
    }

    Source pin_base(const std::string& text) {
        Source source = finished(read(text, false).source);
        if (read_arm(text).kind != ArmKind::patch) {
            patch_parent_ = Branch{text, source.commit};
        }
        return source;
    }

    Change pin_patch(const std::string& text, bool needs_start) {
        Change change = read(text, needs_start || onto_);
        if (onto_ && read_arm(text).kind != ArmKind::patch) {
            change.source.commit =
                transplant(repository_, change.start->commit, change.source.commit, onto_->commit);
            change.source.facts["onto"] = onto_->commit;
            change.start = ForkPoint{onto_->commit, ""};
        }
        change.source = finished(std::move(change.source));
        return change;
    }

    Source base_at(const ForkPoint& start) {
        return finished(at_commit(ArmText{ArmKind::git, abbreviated(start.commit)}.text(), start.commit));
    }

private:
    [[nodiscard]] Source at_commit(const std::string& text, const std::string& commit) const {
        const std::string subject =
            repository_.run({{"log", "-1", "--no-show-signature", "--format=%s", commit}});
        return {text, commit, {}, {{"commit", commit}, {"subject", subject}}};
    }

    [[nodiscard]] Source finished(Source source) const {
        source.tree = tree_with_submodules(repository_, source.commit);
        source.facts["tree"] = source.tree;
        return source;
    }

    /// As `git describe --dirty` does, so that no result is put down to a commit that did not give it.
    void mark_if_changed(Source& source) const {
        std::string& named = source.facts.at("commit");
        if (tree_with_submodules(repository_, source.commit) != tree_with_submodules(repository_, named)) {
            named += dirty_ending;
        }
    }

    Change read(const std::string& text, bool needs_start) {
        const auto [kind, argument] = read_arm(text);
        if (kind == ArmKind::patch) {
            return read_patch_file(text, argument);
        }
        std::vector<Branch> targets;
        Change change;
        if (kind == ArmKind::worktree) {
            change.source = at_commit(text, repository_.commit_of("HEAD"));
            change.source.commit = commit_worktree(repository_, warnings_);
            mark_if_changed(change.source);
        } else if (kind == ArmKind::pr) {
            const PullRequest request = fetch_pull_request(repository_, argument, options_.remote, warnings_);
            change.source = at_commit(text, request.head);
            change.source.facts["pull request"] = fmt::format("{} of {}", argument, request.origin);
            if (request.target) {
                targets.push_back({"the pull request's target", *request.target});
            }
        } else {
            change.source = at_commit(text, repository_.commit_of(argument));
        }
        if (needs_start) {
            change.start = start_of(change.source.commit, std::move(targets));
        }
        return change;
    }

    [[nodiscard]] ForkPoint start_of(const std::string& tip, std::vector<Branch> targets) const {
        if (onto_) {
            targets.push_back(*onto_);
        }
        const std::optional<ForkPoint> start = fork_point(repository_, tip, std::move(targets));
        if (!start) {
            throw Error(ErrorKind::bad_input, "it shares no history with master, main or HEAD",
                        "give --base, or deepen a shallow clone with `git fetch --unshallow`");
        }
        return *start;
    }

    [[nodiscard]] Change read_patch_file(const std::string& text, const std::string& path) const {
        const std::string diff = unpack_patch(read_file(expand_home(path)));
        const std::string parent = onto_           ? onto_->commit
                                   : patch_parent_ ? patch_parent_->commit
                                                   : repository_.commit_of("HEAD");
        Source source = at_commit(text, parent);
        source.commit = apply_diff(repository_, parent, diff);
        mark_if_changed(source);
        source.facts["patch sha256"] = sha256(diff);
        return {std::move(source), ForkPoint{parent, ""}};
    }

    const Repository& repository_;
    const BuildOptions& options_;
    std::vector<std::string>& warnings_;
    std::optional<Branch> onto_;
    std::optional<Branch> patch_parent_; // a base that patch files are applied to
};

template <class Step>
auto for_arm(const std::string& text, Step step) {
    try {
        return step();
    } catch (const Error& error) {
        throw error.within(text);
    }
}

} // namespace

Sources pin_sources(const Repository& repository, const std::optional<std::string>& base,
                    std::span<const std::string> patches, const BuildOptions& options,
                    std::vector<std::string>& warnings) {
    Pinner pinner(repository, options, warnings);
    Sources sources;
    if (base && needs_build(*base)) {
        sources.base = for_arm(*base, [&] { return pinner.pin_base(*base); });
    }
    for (const std::string& text : patches) {
        if (!needs_build(text)) {
            sources.patches.emplace_back();
            continue;
        }
        Change change = for_arm(text, [&] { return pinner.pin_patch(text, !base); });
        if (!base && !sources.base) {
            sources.base = pinner.base_at(*change.start);
        } else if (!base && sources.base->commit != change.start->commit) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("{} starts from {}, but the patch before it from {}", text,
                                    abbreviated(change.start->commit), abbreviated(sources.base->commit)),
                        "put them on one commit with --onto, or give --base");
        }
        if (!base && !change.start->branch.empty()) { // on both arms, since it is no difference between them
            change.source.facts["merge-base with"] = change.start->branch;
            sources.base->facts.try_emplace("merge-base with", change.start->branch);
        }
        if (!base && change.source.tree == sources.base->tree) {
            warnings.push_back(
                fmt::format("{} changes nothing since {}, so the arms are one build; for a change "
                            "that is merged already, give --base",
                            text, sources.base->text));
        }
        sources.patches.emplace_back(std::move(change.source));
    }
    return sources;
}

} // namespace fuselab::bench::builder
