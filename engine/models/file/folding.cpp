#include "engine/models/file/folding.hpp"

#include "engine/models/file/hyperparameters.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace fuselab::engine {
namespace {

const std::string folding_prefix = "prism.hadamard.";

/// Whether there is any.
bool check_folding_keys(const Metadata& metadata) {
    constexpr auto known = std::to_array<std::string_view>(
        {"version", "block_size", "transform", "axis", "sign_mode", "sign_widths", "sign_values",
         "weight_names", "inverse_weight_names", "gdn_v_grouped", "tied_output"});
    bool any = false;
    for (const auto& [key, value] : metadata.entries()) {
        if (!key.starts_with(folding_prefix)) {
            continue;
        }
        if (std::ranges::count(known, key.substr(folding_prefix.size())) == 0) {
            throw malformed(fmt::format("the model needs {}, which the engine lacks", quoted_name(key)));
        }
        any = true;
    }
    return any;
}

/// The first is what an absent key means.
std::string folding_choice(const Metadata& metadata, const char* suffix,
                           const std::vector<std::string>& known) {
    std::string value = metadata.text(folding_prefix + suffix).value_or(known.front());
    if (std::ranges::count(known, value) == 0) {
        throw malformed(fmt::format("the model needs {} as {}{}, which the engine lacks", quoted_name(value),
                                    folding_prefix, suffix));
    }
    return value;
}

std::map<std::int64_t, std::vector<float>> read_signs(const Metadata& metadata) {
    const auto widths = metadata.numbers(folding_prefix + "sign_widths").value_or(std::vector<double>{});
    const auto values = metadata.numbers(folding_prefix + "sign_values").value_or(std::vector<double>{});
    std::map<std::int64_t, std::vector<float>> signs;
    auto next = values.begin();
    for (const double width : widths) {
        if (std::isnan(width) || width < 1 || width > static_cast<double>(values.end() - next)) {
            break;
        }
        const auto count = static_cast<std::int64_t>(width);
        signs[count].assign(next, next + count);
        next += count;
    }
    if (signs.empty() || signs.size() != widths.size() || next != values.end() ||
        std::ranges::any_of(values, [](double sign) { return std::abs(sign) != 1; })) {
        throw malformed(fmt::format("{0}sign_values is not a run of 1 and -1 for each of {0}sign_widths",
                                    folding_prefix));
    }
    return signs;
}

std::set<std::string> folded_names(const GgufFile& file, const char* suffix, const Folding& folding) {
    std::set<std::string> names;
    for (const std::string& name :
         file.metadata().texts(folding_prefix + suffix).value_or(std::vector<std::string>{})) {
        const GgufTensor* tensor = file.find(name);
        if (tensor == nullptr) {
            throw malformed(fmt::format("{}{} lists {}, which is not in the file", folding_prefix, suffix,
                                        quoted_name(name)));
        }
        if (tensor->width % folding.span != 0 ||
            !(folding.signs.empty() || folding.signs.contains(tensor->width))) {
            throw malformed(fmt::format("the model's Hadamard transform does not fit the {} inputs of {}",
                                        tensor->width, quoted_name(name)));
        }
        names.insert(name);
    }
    return names;
}

} // namespace

Folding read_folding(const GgufFile& file) {
    const Metadata& metadata = file.metadata();
    if (!check_folding_keys(metadata)) {
        return {};
    }
    if (const std::int64_t version = read_count(metadata, folding_prefix + "version"); version > 2) {
        throw malformed(
            fmt::format("the model needs {}version {}, which the engine lacks", folding_prefix, version));
    }
    folding_choice(metadata, "transform", {"normalized-sylvester-walsh-hadamard"});
    folding_choice(metadata, "axis", {"input-last-dimension"});
    Folding folding{.span = read_count(metadata, folding_prefix + "block_size"),
                    .grouped_value_heads = metadata.flag(folding_prefix + "gdn_v_grouped").value_or(false)};
    if (folding.span == 1 || !std::has_single_bit(static_cast<std::uint64_t>(folding.span))) {
        throw malformed(fmt::format("{}block_size cannot be {}", folding_prefix, folding.span));
    }
    if (folding_choice(metadata, "sign_mode", {"explicit", "identity"}) == "explicit") {
        folding.signs = read_signs(metadata);
    }
    folding.matrices = folded_names(file, "weight_names", folding);
    folding.tables = folded_names(file, "inverse_weight_names", folding);
    return folding;
}

} // namespace fuselab::engine
