// Turns what lies in the user's checkout into git objects: its edits, and the contents of its submodules.
#pragma once

#include "bench/arms/build/repository.hpp"

namespace fuselab::bench::builder {

/// A commit on top of HEAD of the files as they are now: staged or not, and new ones that git does not
/// ignore. Build folders and models are left out.
std::string commit_worktree(const Repository& repository, std::vector<std::string>& warnings);

/// The commit's tree with each submodule's files in place of its link. One that the checkout has not
/// initialised stays empty.
std::string tree_with_submodules(const Repository& repository, const std::string& commit);

} // namespace fuselab::bench::builder
