#include "engine/models/blocks/residents.hpp"

#include <functional>
#include <numeric>
#include <utility>

namespace fuselab::engine {
namespace {

Ranges joined(const Ranges& ranges, std::int64_t whole) {
    Ranges fewest;
    for (const Range& range : ranges) {
        if (!fewest.empty() && fewest.back().first + fewest.back().count == range.first) {
            fewest.back().count += range.count;
        } else {
            fewest.push_back(range);
        }
    }
    return fewest.empty() ? Ranges{{0, whole}} : fewest;
}

std::int64_t count_of(const Ranges& ranges) {
    return std::transform_reduce(ranges.begin(), ranges.end(), std::int64_t{0}, std::plus(),
                                 [](const Range& range) { return range.count; });
}

} // namespace

std::vector<std::byte> WeightSource::gathered() const {
    std::vector<std::byte> bytes;
    bytes.reserve(bytes_of(whole.type, count_of(slice.columns)) * count_of(slice.rows) * whole.matrices);
    for (std::int64_t matrix = 0; matrix < whole.matrices; ++matrix) {
        for (const Range& rows : slice.rows) {
            for (std::int64_t row = rows.first; row < rows.first + rows.count; ++row) {
                for (const Range& columns : slice.columns) {
                    const std::byte* first = address(matrix * whole.rows + row, columns.first);
                    bytes.insert(bytes.end(), first, first + bytes_of(whole.type, columns.count));
                }
            }
        }
    }
    return bytes;
}

TensorId Residents::weight(const GgufTensor& whole, int device, const Slice& slice) {
    const Slice part{joined(slice.rows, whole.rows), joined(slice.columns, whole.width)};
    const auto [entry, is_new] = declared_.try_emplace({whole.name, device, part});
    if (is_new) {
        entry->second = graph_.add({.name = whole.name,
                                    .type = whole.type,
                                    .width = count_of(part.columns),
                                    .rows = count_of(part.rows),
                                    .matrices = whole.matrices,
                                    .role = Role::weight,
                                    .device = device});
        sources_.push_back({entry->second, whole, part});
    }
    return entry->second;
}

GgufTensor Residents::computed(std::string name, std::vector<float> values) {
    const auto& kept = *computed_.emplace_back(std::make_shared<const std::vector<float>>(std::move(values)));
    return {{.name = std::move(name), .width = std::ssize(kept)}, std::as_bytes(std::span(kept)).data()};
}

TensorId Residents::state(std::string name, DataType type, std::int64_t width, std::int64_t rows,
                          int device) {
    return graph_.add({.name = std::move(name),
                       .type = type,
                       .width = width,
                       .rows = rows,
                       .role = Role::state,
                       .device = device});
}

} // namespace fuselab::engine
