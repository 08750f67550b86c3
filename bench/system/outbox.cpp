#include "bench/system/outbox.hpp"

#include "bench/system/folder_tree.hpp"
#include "bench/system/sandbox.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace fuselab::bench {

bool OutboxFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
    while (!bytes.empty()) {
        const ssize_t length =
            TEMP_FAILURE_RETRY(pread(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)));
        if (length <= 0) {
            return false;
        }
        bytes = bytes.subspan(length);
        offset += length;
    }
    return true;
}

EnvironmentChanges Outbox::shown_in(EnvironmentChanges environment) const {
    return with_writable(std::move(environment), path());
}

std::vector<std::filesystem::path> Outbox::names() const {
    std::vector<std::filesystem::path> found;
    walk_tree(open_folder(path()), most_files,
              [&](const std::filesystem::path& name, const struct stat& status) {
                  if (S_ISREG(status.st_mode)) {
                      found.push_back(name);
                  }
              });
    std::ranges::sort(found);
    return found;
}

std::optional<OutboxFile> Outbox::open(const std::filesystem::path& name) const {
    if (name.is_absolute() || std::find(name.begin(), name.end(), "..") != name.end()) {
        return std::nullopt;
    }
    Descriptor folder = open_folder(path());
    for (const std::filesystem::path& part : name.parent_path()) {
        folder = folder ? open_folder(part, folder) : Descriptor();
    }
    // Without O_NONBLOCK a pipe would wait for a writer, and a leased file for its holder.
    Descriptor file(
        openat(folder.get(), name.filename().c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
        return std::nullopt;
    }
    return OutboxFile(std::move(file), status.st_size);
}

std::optional<std::string> Outbox::read(const std::filesystem::path& name, std::size_t limit_bytes) const {
    const std::optional<OutboxFile> file = open(name);
    if (!file || file->size() > limit_bytes) {
        return std::nullopt;
    }
    std::string contents(file->size(), '\0');
    if (!file->read(0, std::as_writable_bytes(std::span(contents)))) {
        return std::nullopt;
    }
    return contents;
}

void Outbox::remove(const std::filesystem::path& name) const {
    unlinkat(open_folder(path()).get(), name.filename().c_str(), 0);
}

} // namespace fuselab::bench
