#include "engine/formats/gguf/parse.hpp"

#include "engine/formats/gguf/stand_ins.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace fuselab::engine {
namespace {

Error cut_off(const std::string& detail) {
    return malformed("the file is cut off: " + detail, "download or copy it again");
}

std::uint64_t limited(std::uint64_t count, std::uint64_t limit, std::string_view what) {
    if (count > limit) {
        throw malformed(fmt::format("the file has {} {}, over the limit of {}", count, what, limit));
    }
    return count;
}

class HeaderReader {
public:
    explicit HeaderReader(std::span<const std::byte> file) : file_(file) {}

    [[nodiscard]] std::size_t position() const { return position_; }

    std::string_view take(std::uint64_t bytes) {
        if (bytes > file_.size() - position_) {
            throw cut_off(fmt::format("it ends inside its header, after {} bytes", file_.size()));
        }
        const auto* first = reinterpret_cast<const char*>(file_.data()) + position_;
        position_ = limited(position_ + bytes, GgufLimits::header_bytes, "bytes of header");
        return {first, bytes};
    }

    template <class Number>
    Number number() {
        Number value{};
        take(sizeof(value)).copy(reinterpret_cast<char*>(&value), sizeof(value));
        return value;
    }

    std::uint64_t count(std::uint64_t limit, std::string_view what) {
        return limited(number<std::uint64_t>(), limit, what);
    }

    std::string name() { return std::string(take(count(GgufLimits::name_bytes, "bytes in one name"))); }

    MetadataValue value(std::string_view key) {
        MetadataValue value{.type = value_type(key)};
        std::uint64_t size = 1;
        if (value.type == ValueType::array) {
            value = {.type = value_type(key), .is_array = true};
            size = count(GgufLimits::header_bytes, "values in one array");
        }
        if (value.type == ValueType::array) {
            throw malformed(
                fmt::format("the key {} is an array of arrays, which no model uses", quoted_name(key)));
        }
        if (value.type != ValueType::text) {
            value.bytes = take(size * fixed_size_of(value.type));
            return value;
        }
        texts_ = limited(texts_ + size, GgufLimits::texts, "texts");
        for (std::uint64_t i = 0; i < size; ++i) {
            value.texts.emplace_back(take(number<std::uint64_t>()));
        }
        return value;
    }

private:
    ValueType value_type(std::string_view key) {
        const auto type = number<std::uint32_t>();
        if (type > static_cast<std::uint32_t>(ValueType::f64)) {
            throw malformed(fmt::format("the key {} has the unknown value type {}", quoted_name(key), type));
        }
        return static_cast<ValueType>(type);
    }

    std::span<const std::byte> file_;
    std::size_t position_ = 0;
    std::uint64_t texts_ = 0;
};

void check_magic(std::span<const std::byte> file) {
    const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
    if (text.empty()) {
        throw malformed("the file is empty");
    }
    if (text.starts_with("version https://git-lfs")) {
        throw malformed("this is a Git LFS pointer, not the model", "run 'git lfs pull'");
    }
    if (!gguf_magic.starts_with(text.substr(0, gguf_magic.size()))) {
        throw malformed("not a GGUF file: it starts with " + quoted_name(text.substr(0, 16)));
    }
}

void check_version(std::uint32_t version) {
    if (version != 0 && (version & 0xFFFFU) == 0) {
        throw malformed("the file is big-endian, and this machine is not");
    }
    if (version < 2 || version > gguf_version) {
        throw malformed(fmt::format("the file is GGUF version {}", version),
                        "the engine reads versions 2 and 3");
    }
}

Metadata read_metadata(HeaderReader& reader, std::uint64_t keys) {
    Metadata metadata;
    for (std::uint64_t i = 0; i < keys; ++i) {
        const std::string key = reader.name();
        if (metadata.find(key) != nullptr) {
            throw malformed(fmt::format("the key {} appears twice", quoted_name(key)));
        }
        metadata.set(key, reader.value(key));
    }
    return metadata;
}

/// A tensor's line in the header.
struct Entry {
    TensorInfo info;
    std::optional<StandIn> stand_in;
    std::uint64_t offset = 0; // from the start of the data

    [[nodiscard]] std::uint64_t end() const {
        return offset + (stand_in ? stand_in->stored_bytes(info) : info.bytes());
    }
};

Entry read_entry(HeaderReader& reader, std::size_t alignment) {
    TensorInfo info{.name = reader.name()};
    const auto fault = [&](const std::string& what) {
        return malformed(fmt::format("tensor {} {}", quoted_name(info.name), what));
    };
    std::array<std::int64_t, 4> sizes = {1, 1, 1, 1};
    const auto dimensions = reader.number<std::uint32_t>();
    if (dimensions > sizes.size()) {
        throw fault(fmt::format("has {} dimensions, over the limit of 4", dimensions));
    }
    std::uint64_t values = 1;
    for (std::uint32_t d = 0; d < dimensions; ++d) {
        const auto size = reader.number<std::uint64_t>();
        if (size == 0 || size > GgufLimits::dimension || size > GgufLimits::tensor_values / values) {
            throw fault(fmt::format("has an impossible dimension of {}", size));
        }
        values *= size;
        sizes[d] = static_cast<std::int64_t>(size);
    }
    info.width = sizes[0];
    info.rows = sizes[1];
    info.matrices = sizes[2] * sizes[3];
    const auto type_number = reader.number<std::uint32_t>();
    const std::optional<StandIn> stand_in = stand_in_for(info, type_number);
    info.type = stand_in ? stand_in->widened_type() : weight_type_numbered(type_number, info.name);
    if (info.width % layout_of(info.type).block_values != 0) {
        throw fault(
            fmt::format("is {} wide, which is not whole blocks of {}", info.width, name_of(info.type)));
    }
    const auto offset = reader.number<std::uint64_t>();
    if (offset % alignment != 0 || offset > (1ULL << 60U)) {
        throw fault(fmt::format("has the impossible offset {}", offset));
    }
    return {info, stand_in, offset};
}

/// The bytes of data, once it is clear that no two tensors share any.
std::uint64_t checked_extent(std::vector<Entry> entries) {
    std::ranges::sort(entries, {}, &Entry::offset);
    for (std::size_t i = 1; i < entries.size(); ++i) {
        if (entries[i - 1].end() > entries[i].offset) {
            const bool may_be_old = entries[i - 1].info.type == DataType::q2_0;
            throw malformed(
                fmt::format("tensor {} runs into tensor {}", quoted_name(entries[i - 1].info.name),
                            quoted_name(entries[i].info.name)),
                may_be_old
                    ? "early Bonsai files have PQ2_0's blocks under Q2_0's number: download the model again"
                    : "");
        }
    }
    return entries.empty() ? 0 : entries.back().end();
}

} // namespace

GgufContents parse_gguf(std::span<const std::byte> file) {
    check_magic(file);
    HeaderReader reader(file);
    reader.take(gguf_magic.size());
    check_version(reader.number<std::uint32_t>());
    const std::uint64_t tensors = reader.count(GgufLimits::tensors, "tensors");
    const std::uint64_t keys = reader.count(GgufLimits::keys, "keys");

    GgufContents contents{.metadata = read_metadata(reader, keys)};
    const std::size_t alignment = data_alignment(contents.metadata);
    std::vector<Entry> entries;
    while (entries.size() < tensors) {
        entries.push_back(read_entry(reader, alignment));
    }

    const std::uint64_t data_bytes = checked_extent(entries);
    const std::size_t data_start = aligned_up(reader.position(), alignment);
    if (tensors > 0 && data_start + data_bytes > file.size()) {
        throw cut_off(fmt::format("it has {} bytes of {}", file.size(), data_start + data_bytes));
    }
    for (const Entry& entry : entries) {
        GgufTensor& tensor =
            contents.tensors.emplace_back(GgufTensor{entry.info, file.data() + data_start + entry.offset});
        if (entry.stand_in) {
            tensor.widened =
                std::make_shared<const std::vector<std::byte>>(entry.stand_in->widen(tensor, tensor.data));
            tensor.data = tensor.widened->data();
        }
    }
    return contents;
}

} // namespace fuselab::engine
