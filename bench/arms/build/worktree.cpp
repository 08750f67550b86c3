#include "bench/arms/build/worktree.hpp"

#include "engine/base/error.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

namespace fuselab::bench::builder {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t largest_model_bytes = 32U << 20U; // a vocabulary for a test is smaller
constexpr std::uintmax_t largest_new_file_bytes = 2U << 30U;

struct Link {
    std::string commit;
    std::string path;
};

/// The submodules of a listing by ls-files or ls-tree, whose lines are "160000 <fields>\t<path>".
std::vector<Link> links_in(const std::string& listing) {
    std::vector<Link> links;
    for (const std::string& entry : entries_of(listing, '\0')) {
        if (entry.starts_with("160000 ")) {
            const std::size_t tab = entry.find('\t');
            const std::vector<std::string> fields = entries_of(entry.substr(0, tab), ' ');
            links.push_back({fields.at(fields.at(1) == "commit" ? 2 : 1), entry.substr(tab + 1)});
        }
    }
    return links;
}

/// The copy keeps the index's time, by which git tells the files that it must read again.
void copy_index(const Repository& repository, const fs::path& index) {
    const fs::path original = repository.git_folder() / "index";
    if (fs::exists(original)) {
        const fs::file_time_type written = fs::last_write_time(original);
        fs::copy_file(original, index);
        fs::last_write_time(index, written);
    }
}

/// The untracked files that belong to the source, each ended by a NUL.
std::string new_files(const Repository& repository, const fs::path& index,
                      std::vector<std::string>& warnings) {
    const std::vector<std::string> paths =
        entries_of(repository.run({{"ls-files", "-z", "--others", "--exclude-standard"}, index}), '\0');
    std::vector<std::string> skipped_folders = {
        repository.cache().lexically_relative(repository.root()).string() + "/"};
    for (const std::string& path : paths) {
        if (path.ends_with("/CMakeCache.txt")) {
            skipped_folders.push_back(path.substr(0, path.rfind('/') + 1));
        }
    }
    std::string kept;
    for (const std::string& path : paths) {
        const auto holds_it = [&](const std::string& folder) { return path.starts_with(folder); };
        if (std::ranges::any_of(skipped_folders, holds_it)) {
            continue;
        }
        if (path.ends_with('/')) { // another repository, which then comes along as a submodule does
            const std::string name = path.substr(0, path.size() - 1);
            if (const std::optional<Repository> inner = repository.submodule(name);
                inner && inner->find_commit("HEAD")) {
                kept += name + '\0';
            }
            continue;
        }
        const fs::path file = repository.root() / path;
        const std::uintmax_t bytes = fs::is_regular_file(fs::symlink_status(file)) ? fs::file_size(file) : 0;
        if (bytes > largest_model_bytes &&
            (file.extension() == ".gguf" || file.extension() == ".safetensors")) {
            warnings.push_back(fmt::format("`worktree` leaves out the untracked model {}", path));
        } else if (bytes > largest_new_file_bytes) {
            throw Error(
                ErrorKind::bad_input,
                fmt::format("the untracked file {} is over {} GiB", path, largest_new_file_bytes >> 30U),
                "name it in .git/info/exclude, or move it");
        } else {
            kept += path + '\0';
        }
    }
    return kept;
}

} // namespace

std::string commit_worktree(const Repository& repository, std::vector<std::string>& warnings) {
    if (repository.is_bare()) {
        throw Error(ErrorKind::bad_input, fmt::format("{} is a bare repository, which has no worktree",
                                                      repository.root().string()));
    }
    const std::string head = repository.commit_of("HEAD");
    const ScratchFolder scratch = repository.scratch();
    const fs::path index = scratch.path() / "index";
    copy_index(repository, index);
    repository.run({{"add", "--update"}, index});
    repository.run(
        {{"update-index", "--add", "-z", "--stdin"}, index, {}, new_files(repository, index, warnings)});
    for (const Link& link : links_in(repository.run({{"ls-files", "-z", "--stage"}, index}))) {
        if (const std::optional<Repository> inner = repository.submodule(link.path)) {
            repository.run(
                {{"update-index", "--cacheinfo", "160000", commit_worktree(*inner, warnings), link.path},
                 index});
        }
    }
    return repository.commit_index(index, head);
}

std::string tree_with_submodules(const Repository& repository, const std::string& commit) {
    const std::vector<Link> links = links_in(repository.run({{"ls-tree", "-r", "-z", commit}}));
    if (links.empty()) {
        return repository.tree_of(commit);
    }
    const ScratchFolder scratch = repository.scratch();
    const fs::path index = scratch.path() / "index";
    repository.run({{"read-tree", commit}, index});
    for (const Link& link : links) {
        const std::optional<Repository> inner = repository.submodule(link.path);
        if (!inner) {
            continue;
        }
        if (!inner->find_commit(link.commit)) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("the submodule {} lacks commit {}", link.path, abbreviated(link.commit)),
                        "run `git fetch` in it");
        }
        repository.run({{"update-index", "--force-remove", "--", link.path}, index});
        repository.run(
            {{"read-tree", "--prefix=" + link.path + "/", tree_with_submodules(*inner, link.commit)}, index});
    }
    return repository.run({{"write-tree"}, index});
}

} // namespace fuselab::bench::builder
