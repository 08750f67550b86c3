#include "engine/formats/gguf/gguf_file.hpp"

#include "engine/base/error.hpp"
#include "engine/formats/gguf/descriptor.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>

namespace fuselab::engine {
namespace {

/// `index` counts from 0, as split.no does.
std::string part_suffix(std::int64_t index, std::int64_t count) {
    return fmt::format("-{:05}-of-{:05}.gguf", index + 1, count);
}

/// The path without its part's suffix.
std::string stem_of(const std::string& path, std::int64_t index, std::int64_t count) {
    if (count > 65535 || index < 0 || index >= count) {
        throw malformed(fmt::format("its keys split.no and split.count are {} and {}", index, count));
    }
    const std::string suffix = part_suffix(index, count);
    if (!path.ends_with(suffix)) {
        throw malformed(
            fmt::format("it is part {} of {}, and its name does not lead to the others", index + 1, count),
            fmt::format("rename it to end in '{}'", suffix));
    }
    return path.substr(0, path.size() - suffix.size());
}

} // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (!file.is_open() || ::fstat(file.number(), &status) != 0) {
        throw Error(ErrorKind::bad_input, "cannot open it: " + std::generic_category().message(errno));
    }
    if (!S_ISREG(status.st_mode)) {
        throw Error(ErrorKind::bad_input,
                    S_ISDIR(status.st_mode) ? "it is a folder, not a file" : "not a regular file");
    }
    size_ = static_cast<std::size_t>(status.st_size);
    if (size_ == 0) {
        return;
    }
    void* address = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, file.number(), 0);
    if (address == MAP_FAILED) {
        const int cause = errno;
        throw Error(cause == ENOMEM ? ErrorKind::out_of_memory : ErrorKind::system,
                    "cannot map it: " + std::generic_category().message(cause));
    }
    first_.reset(static_cast<std::byte*>(address),
                 [size = size_](std::byte* first) { ::munmap(first, size); });
}

GgufFile::GgufFile(const std::filesystem::path& path) {
    try {
        contents_ = read_part(path);
        const std::int64_t count = metadata().integer("split.count").value_or(1);
        if (count > 1) {
            read_all_parts(path, count);
        }
        for (const GgufTensor& tensor : tensors()) {
            if (!index_.emplace(tensor.name, index_.size()).second) {
                throw malformed(fmt::format("tensor {} appears twice", quoted_name(tensor.name)));
            }
        }
    } catch (const Error& error) {
        throw error.within(path.string());
    }
}

const GgufTensor* GgufFile::find(std::string_view name) const {
    const auto found = index_.find(name);
    return found == index_.end() ? nullptr : &contents_.tensors[found->second];
}

GgufContents GgufFile::read_part(const std::filesystem::path& path) {
    return parse_gguf(parts_.emplace_back(path).bytes());
}

void GgufFile::read_all_parts(const std::filesystem::path& any_part, std::int64_t count) {
    const std::string stem = stem_of(any_part.string(), metadata().integer("split.no").value_or(0), count);
    contents_ = {};
    parts_.clear();
    for (std::int64_t index = 0; index < count; ++index) {
        const std::filesystem::path path = stem + part_suffix(index, count);
        try {
            GgufContents part = read_part(path);
            if (part.metadata.integer("split.no") != index || part.metadata.integer("split.count") != count) {
                throw malformed("its contents are not those of the part that its name gives");
            }
            if (index == 0) {
                contents_.metadata = std::move(part.metadata);
            }
            contents_.tensors.insert(contents_.tensors.end(), part.tensors.begin(), part.tensors.end());
        } catch (const Error& error) {
            throw error.within("part " + path.filename().string());
        }
    }
    const std::int64_t found = std::ssize(tensors());
    const std::int64_t promised = metadata().integer("split.tensors.count").value_or(found);
    if (promised != found) {
        throw malformed(fmt::format("its parts hold {} tensors of {}", found, promised));
    }
}

} // namespace fuselab::engine
