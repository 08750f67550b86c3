#include "bench/system/folder_tree.hpp"

#include "bench/system/capture.hpp"
#include "bench/system/interrupt.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <cerrno>
#include <memory>
#include <string_view>

namespace fuselab::bench {
namespace {

class TreeWalk {
public:
    TreeWalk(std::size_t most_entries, const EntryVisitor& visit)
        : entries_left_(most_entries), visit_(visit) {}

    bool enter(const Descriptor& parent, const char* name, const std::filesystem::path& relative, int depth) {
        constexpr int deepest = 64;
        const Descriptor folder = open_folder(name, parent);
        if (!folder) {
            return errno == ENOENT || errno == ENOTDIR || errno == ELOOP; // it was removed or replaced
        }
        const std::unique_ptr<DIR, int (*)(DIR*)> listing(fdopendir(fcntl(folder.get(), F_DUPFD_CLOEXEC, 0)),
                                                          closedir);
        if (!listing || depth > deepest) {
            return false;
        }
        bool is_whole = true;
        while (const dirent* entry = readdir(listing.get())) {
            const std::string_view word = entry->d_name;
            if (word == "." || word == "..") {
                continue;
            }
            if (entries_left_ == 0) {
                return false;
            }
            --entries_left_;
            struct stat status{};
            if (fstatat(folder.get(), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
                is_whole = is_whole && errno == ENOENT;
                continue;
            }
            visit_(relative / word, status);
            if (S_ISDIR(status.st_mode)) {
                is_whole = enter(folder, entry->d_name, relative / word, depth + 1) && is_whole;
            }
        }
        return is_whole;
    }

private:
    std::size_t entries_left_;
    const EntryVisitor& visit_;
};

} // namespace

Descriptor open_folder(const std::filesystem::path& name, const Descriptor& parent) {
    return Descriptor(openat(parent ? parent.get() : AT_FDCWD, name.c_str(),
                             O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

bool walk_tree(const Descriptor& folder, std::size_t most_entries, const EntryVisitor& visit) {
    return folder && TreeWalk(most_entries, visit).enter(folder, ".", {}, 0);
}

bool remove_tree(const std::filesystem::path& folder) {
    std::error_code error;
    if (std::filesystem::remove_all(folder, error); !error) {
        return true;
    }
    try {
        const Uninterrupted cleaning_up;
        capture({{"chmod", "-R", "u+rwX", "--", folder}});
        return capture({{"rm", "-rf", "--", folder}}).exit.succeeded();
    } catch (const Error&) {
        return false;
    }
}

} // namespace fuselab::bench
