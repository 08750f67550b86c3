// The keys and values at the head of a GGUF file.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fuselab::engine {

/// Numbered as in the file.
enum class ValueType : std::uint8_t { u8, i8, u16, i16, u32, i32, f32, boolean, text, array, u64, i64, f64 };

/// 0 for texts and arrays.
std::size_t fixed_size_of(ValueType type);

/// One value, or an array of values of one type.
struct MetadataValue {
    ValueType type = ValueType::u8;
    bool is_array = false;
    std::string bytes;              // numbers and booleans, as the file has them
    std::vector<std::string> texts; // texts

    [[nodiscard]] std::size_t size() const;

    bool operator==(const MetadataValue&) const = default;
};

/// A getter returns nothing for an absent key, and throws bad_input for a value of another kind.
class Metadata {
public:
    using Entries = std::map<std::string, MetadataValue, std::less<>>;

    /// Of any width and sign.
    [[nodiscard]] std::optional<std::int64_t> integer(std::string_view key) const;
    /// Floating-point or integer.
    [[nodiscard]] std::optional<double> number(std::string_view key) const;
    [[nodiscard]] std::optional<bool> flag(std::string_view key) const;
    [[nodiscard]] std::optional<std::string> text(std::string_view key) const;
    /// The items of an array of numbers or booleans.
    [[nodiscard]] std::optional<std::vector<double>> numbers(std::string_view key) const;
    [[nodiscard]] std::optional<std::vector<std::string>> texts(std::string_view key) const;

    /// Null for an absent key.
    [[nodiscard]] const MetadataValue* find(std::string_view key) const;
    [[nodiscard]] const Entries& entries() const { return entries_; }

    void set(std::string key, MetadataValue value);
    void set_u16(std::string key, std::uint16_t value);
    void set_u32(std::string key, std::uint32_t value);
    void set_i32(std::string key, std::int32_t value);
    void set_f32(std::string key, float value);
    void set_flag(std::string key, bool value);
    void set_text(std::string key, std::string value);
    void set_array(std::string key, const std::vector<std::int32_t>& values);
    void set_array(std::string key, std::vector<std::string> values);

private:
    Entries entries_;
};

} // namespace fuselab::engine
