#include "engine/formats/gguf/gguf_writer.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

namespace fuselab::engine {
namespace {

template <class Number>
void put(std::string& header, Number number) {
    header.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

void put_text(std::string& header, std::string_view text) {
    put<std::uint64_t>(header, text.size());
    header += text;
}

void put_value(std::string& header, const MetadataValue& value) {
    if (value.is_array) {
        put(header, static_cast<std::uint32_t>(ValueType::array));
    }
    put(header, static_cast<std::uint32_t>(value.type));
    if (value.is_array) {
        put<std::uint64_t>(header, value.size());
    }
    header += value.bytes;
    for (const std::string& text : value.texts) {
        put_text(header, text);
    }
}

void put_tensor(std::string& header, const TensorInfo& tensor, std::uint64_t offset) {
    const std::array sizes = {tensor.width, tensor.rows, tensor.matrices};
    const std::uint32_t dimensions = tensor.matrices > 1 ? 3 : (tensor.rows > 1 ? 2 : 1);
    put_text(header, tensor.name);
    put(header, dimensions);
    for (const std::int64_t size : std::span(sizes).first(dimensions)) {
        put(header, size);
    }
    put(header, layout_of(tensor.type).gguf_number);
    put(header, offset);
}

} // namespace

GgufWriter::GgufWriter(std::filesystem::path path, const Metadata& metadata,
                       std::span<const TensorInfo> tensors)
    : path_(std::move(path)),
      draft_path_(fmt::format("{}.{:08x}.partial", path_.string(), std::random_device()())),
      draft_(open_draft()),
      header_(gguf_magic) {
    put(header_, gguf_version);
    put<std::uint64_t>(header_, tensors.size());
    put<std::uint64_t>(header_, metadata.entries().size());
    for (const auto& [key, value] : metadata.entries()) {
        put_text(header_, key);
        put_value(header_, value);
    }
    const std::size_t alignment = data_alignment(metadata);
    for (const TensorInfo& tensor : tensors) {
        put_tensor(header_, tensor, data_bytes_);
        extents_.push_back({data_bytes_, tensor.bytes()});
        data_bytes_ += aligned_up(tensor.bytes(), alignment);
    }
    header_.resize(aligned_up(header_.size(), alignment));
}

GgufWriter::~GgufWriter() {
    ::unlink(draft_path_.c_str());
}

/// Where the file system allows, the draft has no name at all, so that a killed writer leaves nothing behind.
int GgufWriter::open_draft() {
    std::error_code ignored;
    const std::filesystem::file_status existing = std::filesystem::status(path_, ignored);
    if (exists(existing) && !is_regular_file(existing)) {
        throw Error(ErrorKind::bad_input,
                    fmt::format("cannot write {}: it is not a regular file", path_.string()));
    }
    const std::filesystem::path folder = path_.has_parent_path() ? path_.parent_path() : ".";
    int draft = -1;
    if (std::filesystem::exists("/proc/self/fd", ignored)) {
        draft = ::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    }
    if (draft < 0) {
        draft = ::open(draft_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    }
    if (draft < 0) {
        throw Error(ErrorKind::bad_input, failure().what());
    }
    return draft;
}

void GgufWriter::write(std::size_t tensor, std::span<const std::byte> bytes, std::size_t offset) const {
    const Extent& extent = extents_.at(tensor);
    if (offset + bytes.size() > extent.bytes) {
        throw Error(ErrorKind::internal, fmt::format("a write runs past the end of tensor {}", tensor));
    }
    write_at(header_.size() + extent.start + offset, bytes);
}

void GgufWriter::commit() {
    write_at(0, std::as_bytes(std::span(header_)));
    if (::ftruncate(draft_.number(), static_cast<off_t>(header_.size() + data_bytes_)) != 0) {
        throw failure();
    }
    const std::string handle = fmt::format("/proc/self/fd/{}", draft_.number());
    const bool named =
        ::access(draft_path_.c_str(), F_OK) == 0 ||
        ::linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, draft_path_.c_str(), AT_SYMLINK_FOLLOW) == 0;
    if (!named || std::rename(draft_path_.c_str(), path_.c_str()) != 0) {
        throw failure();
    }
}

void GgufWriter::write_at(std::size_t position, std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
        const ssize_t written =
            ::pwrite(draft_.number(), bytes.data(), bytes.size(), static_cast<off_t>(position));
        if (written >= 0) {
            position += written;
            bytes = bytes.subspan(written);
        } else if (errno != EINTR) {
            throw failure();
        }
    }
}

Error GgufWriter::failure() const {
    const std::string cause = std::generic_category().message(errno);
    return {ErrorKind::system, fmt::format("cannot write {}: {}", path_.string(), cause)};
}

} // namespace fuselab::engine
