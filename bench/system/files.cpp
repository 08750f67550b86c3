#include "bench/system/files.hpp"

#include "bench/system/command.hpp"
#include "bench/system/folder_tree.hpp"
#include "bench/system/interrupt.hpp"
#include "bench/system/machine.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

namespace fuselab::bench {
namespace {

void remove_abandoned(const std::filesystem::path& place, const std::string& prefix) {
    std::error_code ended;
    for (std::filesystem::directory_iterator entry(place, ended); !ended && entry != end(entry);
         entry.increment(ended)) {
        if (!entry->path().filename().string().starts_with(prefix)) {
            continue;
        }
        const Descriptor folder = open_folder(entry->path());
        struct stat status{};
        if (fstat(folder.get(), &status) == 0 && status.st_uid == geteuid() &&
            flock(folder.get(), LOCK_EX | LOCK_NB) == 0) {
            remove_tree(entry->path());
        }
    }
}

} // namespace

std::string read_file(const std::filesystem::path& file, std::size_t limit_bytes) {
    const std::string attempt = "cannot read " + file.string();
    const Descriptor source(open(file.c_str(), O_RDONLY | O_CLOEXEC));
    if (!source) {
        throw errno_error(attempt, ErrorKind::bad_input);
    }
    std::string contents;
    std::array<char, 65536> chunk;
    while (const ssize_t length = TEMP_FAILURE_RETRY(read(source.get(), chunk.data(), chunk.size()))) {
        if (length < 0) {
            throw errno_error(attempt, ErrorKind::bad_input);
        }
        contents.append(chunk.data(), length);
        if (contents.size() > limit_bytes) {
            throw Error(ErrorKind::bad_input,
                        fmt::format("{}: it is over {} bytes long", attempt, limit_bytes));
        }
    }
    return contents;
}

void write_file(const std::filesystem::path& file, std::string_view contents) {
    // A rename would put a plain file in the place of a device or a pipe, or of /dev/stdout whatever that
    // leads to.
    const std::filesystem::path folder = file.parent_path();
    if (std::error_code absent;
        std::filesystem::is_other(file, absent) || folder == "/dev" || folder == "/dev/fd") {
        const Descriptor stream(open(file.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
        if (!stream || !stream.write_all(contents)) {
            throw errno_error("cannot write " + file.string());
        }
        return;
    }
    make_folders(folder);
    const std::string draft = fmt::format("{}.{}.part", file.string(), gettid());
    const Descriptor target(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (!target || !target.write_all(contents) || rename(draft.c_str(), file.c_str()) != 0) {
        const int error = errno;
        unlink(draft.c_str());
        errno = error;
        throw errno_error("cannot write " + file.string());
    }
}

void make_folders(const std::filesystem::path& folder) {
    std::error_code error;
    if (!folder.empty() && !std::filesystem::create_directories(folder, error) && error) {
        errno = error.value();
        throw errno_error("cannot make the folder " + folder.string());
    }
}

ScratchFolder::ScratchFolder(const std::filesystem::path& parent) {
    make_folders(parent);
    const std::string chosen = parent.empty() ? environment_value("TMPDIR").value_or("") : parent.string();
    const std::filesystem::path place = std::filesystem::absolute(chosen.empty() ? "/tmp" : chosen);
    // On a network file system a lock may not reach other machines, so each looks after its own folders.
    const std::string prefix = fmt::format("fuselab-scratch-{}-", host_name());
    remove_abandoned(place, prefix);
    do {
        std::string pattern = place / (prefix + "XXXXXX");
        if (mkdtemp(pattern.data()) == nullptr) {
            const Error error = errno_error("cannot make a folder in " + place.string());
            throw parent.empty()
                ? Error(ErrorKind::bad_input, error.what(), "set TMPDIR to a folder that you can write to")
                : error;
        }
        path_ = pattern;
        in_use_ = open_folder(path_);
        TEMP_FAILURE_RETRY(flock(in_use_.get(), LOCK_SH));
    } while (access(path_.c_str(), F_OK) != 0); // before it was locked, another process took it for abandoned
}

ScratchFolder::~ScratchFolder() {
    remove_tree(path_);
}

FileLock::FileLock(const std::filesystem::path& file) {
    make_folders(file.parent_path());
    file_ = Descriptor(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (!file_ && errno == EACCES && access(file.c_str(), R_OK) == 0) { // another user made it
        file_ = Descriptor(open(file.c_str(), O_RDONLY | O_CLOEXEC));
    }
    if (!file_) {
        throw errno_error("cannot open the lock " + file.string());
    }
}

bool FileLock::try_lock(Mode mode) {
    if (flock(file_.get(), (mode == Mode::exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0) {
        return true;
    }
    if (errno != EWOULDBLOCK) {
        throw errno_error("cannot lock a file");
    }
    return false;
}

void FileLock::lock(Mode mode) {
    while (!try_lock(mode)) {
        pause_for(0.05);
    }
}

bool is_inside(const std::filesystem::path& path, const std::filesystem::path& folder) {
    const std::filesystem::path relative = path.lexically_relative(folder);
    return !relative.empty() && *relative.begin() != "..";
}

bool matches(const std::string& name, Patterns patterns) {
    return std::ranges::any_of(patterns,
                               [&](const char* pattern) { return fnmatch(pattern, name.c_str(), 0) == 0; });
}

} // namespace fuselab::bench
