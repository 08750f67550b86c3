#include "engine/formats/gguf/metadata.hpp"

#include "engine/formats/gguf/format.hpp"

#include <fmt/core.h>

#include <cstring>
#include <limits>

namespace fuselab::engine {
namespace {

template <class Number>
Number first_as(const MetadataValue& value) {
    Number number{};
    std::memcpy(&number, value.bytes.data(), sizeof(number));
    return number;
}

template <class Number>
MetadataValue scalar(ValueType type, Number number) {
    return {type, false, std::string(reinterpret_cast<const char*>(&number), sizeof(number))};
}

template <class Number>
MetadataValue array(ValueType type, const std::vector<Number>& numbers) {
    const auto* first = reinterpret_cast<const char*>(numbers.data());
    return {type, true, std::string(first, first + numbers.size() * sizeof(Number))};
}

std::optional<std::int64_t> as_integer(const MetadataValue& value) {
    switch (value.type) {
    case ValueType::u8:
        return first_as<std::uint8_t>(value);
    case ValueType::i8:
        return first_as<std::int8_t>(value);
    case ValueType::u16:
        return first_as<std::uint16_t>(value);
    case ValueType::i16:
        return first_as<std::int16_t>(value);
    case ValueType::u32:
        return first_as<std::uint32_t>(value);
    case ValueType::i32:
        return first_as<std::int32_t>(value);
    case ValueType::i64:
        return first_as<std::int64_t>(value);
    case ValueType::u64:
        if (first_as<std::uint64_t>(value) <= std::numeric_limits<std::int64_t>::max()) {
            return first_as<std::int64_t>(value);
        }
        return std::nullopt;
    default:
        return std::nullopt;
    }
}

std::optional<double> as_number(const MetadataValue& value) {
    if (value.type == ValueType::f32) {
        return first_as<float>(value);
    }
    if (value.type == ValueType::f64) {
        return first_as<double>(value);
    }
    return as_integer(value);
}

std::optional<bool> as_flag(const MetadataValue& value) {
    return value.type == ValueType::boolean ? std::optional(value.bytes[0] != 0) : std::nullopt;
}

std::optional<std::string> as_text(const MetadataValue& value) {
    return value.type == ValueType::text ? std::optional(value.texts[0]) : std::nullopt;
}

template <class Result>
std::optional<Result> get(const Metadata& metadata, std::string_view key, std::string_view kind,
                          std::optional<Result> (*convert)(const MetadataValue&)) {
    const MetadataValue* value = metadata.find(key);
    if (value == nullptr) {
        return std::nullopt;
    }
    if (value->is_array) {
        throw malformed(fmt::format("the key {} is an array where {} is needed", quoted_name(key), kind));
    }
    std::optional<Result> result = convert(*value);
    if (!result) {
        throw malformed(fmt::format("the key {} is not {}", quoted_name(key), kind));
    }
    return result;
}

} // namespace

std::size_t fixed_size_of(ValueType type) {
    switch (type) {
    case ValueType::u8:
    case ValueType::i8:
    case ValueType::boolean:
        return 1;
    case ValueType::u16:
    case ValueType::i16:
        return 2;
    case ValueType::u32:
    case ValueType::i32:
    case ValueType::f32:
        return 4;
    case ValueType::u64:
    case ValueType::i64:
    case ValueType::f64:
        return 8;
    case ValueType::text:
    case ValueType::array:
        break;
    }
    return 0;
}

std::size_t MetadataValue::size() const {
    const std::size_t each = fixed_size_of(type);
    return each == 0 ? texts.size() : bytes.size() / each;
}

std::optional<std::int64_t> Metadata::integer(std::string_view key) const {
    return get(*this, key, "an integer below 2^63", as_integer);
}

std::optional<double> Metadata::number(std::string_view key) const {
    return get(*this, key, "a number", as_number);
}

std::optional<bool> Metadata::flag(std::string_view key) const {
    return get(*this, key, "a boolean", as_flag);
}

std::optional<std::string> Metadata::text(std::string_view key) const {
    return get(*this, key, "a text", as_text);
}

std::optional<std::vector<double>> Metadata::numbers(std::string_view key) const {
    const MetadataValue* list = find(key);
    if (list == nullptr) {
        return std::nullopt;
    }
    const std::size_t each = fixed_size_of(list->type);
    if (!list->is_array || each == 0) {
        throw malformed(fmt::format("the key {} is not an array of numbers", quoted_name(key)));
    }
    MetadataValue item{list->type == ValueType::boolean ? ValueType::u8 : list->type};
    std::vector<double> items;
    for (std::size_t first = 0; first < list->bytes.size(); first += each) {
        item.bytes.assign(list->bytes, first, each);
        items.push_back(as_number(item).value_or(std::numeric_limits<double>::infinity()));
    }
    return items;
}

std::optional<std::vector<std::string>> Metadata::texts(std::string_view key) const {
    const MetadataValue* list = find(key);
    if (list != nullptr && (!list->is_array || (list->type != ValueType::text && list->size() > 0))) {
        throw malformed(fmt::format("the key {} is not an array of texts", quoted_name(key)));
    }
    return list != nullptr ? std::optional(list->texts) : std::nullopt;
}

const MetadataValue* Metadata::find(std::string_view key) const {
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : &found->second;
}

void Metadata::set(std::string key, MetadataValue value) {
    entries_.insert_or_assign(std::move(key), std::move(value));
}

void Metadata::set_u16(std::string key, std::uint16_t value) {
    set(std::move(key), scalar(ValueType::u16, value));
}

void Metadata::set_u32(std::string key, std::uint32_t value) {
    set(std::move(key), scalar(ValueType::u32, value));
}

void Metadata::set_i32(std::string key, std::int32_t value) {
    set(std::move(key), scalar(ValueType::i32, value));
}

void Metadata::set_f32(std::string key, float value) {
    set(std::move(key), scalar(ValueType::f32, value));
}

void Metadata::set_flag(std::string key, bool value) {
    set(std::move(key), scalar(ValueType::boolean, value));
}

void Metadata::set_text(std::string key, std::string value) {
    set(std::move(key), {ValueType::text, false, {}, {std::move(value)}});
}

void Metadata::set_array(std::string key, const std::vector<std::int32_t>& values) {
    set(std::move(key), array(ValueType::i32, values));
}

void Metadata::set_array(std::string key, std::vector<std::string> values) {
    set(std::move(key), {ValueType::text, true, {}, std::move(values)});
}

} // namespace fuselab::engine
