#include "engine/models/file/rope_table.hpp"

#include "engine/formats/gguf/format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace fuselab::engine {
namespace {

/// YaRN (Peng et al., 2023) leaves alone a pair that turned more than 32 times in the trained context, slows
/// by the whole factor one that turned less than once, and blends between them.
class YarnRamp {
public:
    YarnRamp(double base, double rotated_width, double trained_context) {
        const auto pair_turning = [&](double turns) {
            return rotated_width / 2 * std::log(trained_context / (2 * std::numbers::pi * turns)) /
                   std::log(base);
        };
        last_fast_ = std::max(0.0, std::floor(pair_turning(32)));
        first_slow_ = std::min(rotated_width - 1, std::ceil(pair_turning(1)));
    }

    /// From 0, unscaled, to 1.
    [[nodiscard]] double slowing(double pair) const {
        return std::clamp((pair - last_fast_) / std::max(0.001, first_slow_ - last_fast_), 0.0, 1.0);
    }

private:
    double last_fast_ = 0;
    double first_slow_ = 0;
};

} // namespace

RopeTable read_rope_table(const Metadata& metadata, const Hyperparameters& model,
                          std::span<const float> divisors) {
    // Converters write 0 for a number that does not apply.
    const auto number = [&](std::string_view suffix, double usual) {
        const double stated = metadata.number(model.key(suffix)).value_or(0);
        return stated == 0 ? usual : stated;
    };
    const std::string scheme = metadata.text(model.key("rope.scaling.type")).value_or("linear");
    if (scheme != "none" && scheme != "linear" && scheme != "yarn") {
        throw malformed(fmt::format("the model needs the RoPE scaling {}", quoted_name(scheme)),
                        "the engine has linear, yarn and Llama 3's factors");
    }
    const double base = number("rope.freq_base", 10000);
    const double factor =
        scheme == "none" ? 1 : number("rope.scaling.factor", number("rope.scale_linear", 1));
    const auto width = static_cast<double>(model.rotated_width);

    double magnitude = number("rope.scaling.attn_factor", 1);
    std::optional<YarnRamp> yarn;
    if (scheme == "yarn") {
        yarn.emplace(base, width,
                     number("rope.scaling.original_context_length", number("context_length", 1)));
        magnitude *= 1 + 0.1 * std::log(std::max(factor, 1.0));
    }

    RopeTable table{.magnitude = static_cast<float>(magnitude)};
    for (std::int64_t i = 0; i < model.rotated_width / 2; ++i) {
        const auto pair = static_cast<double>(i);
        const double trained = std::pow(base, -2 * pair / width) / (divisors.empty() ? 1 : divisors[i]);
        const double slowing = yarn ? yarn->slowing(pair) : 1;
        table.frequencies.push_back(static_cast<float>(std::lerp(trained, trained / factor, slowing)));
        if (!std::isfinite(table.frequencies.back() * table.magnitude)) {
            throw malformed("the model's RoPE base and scaling give no finite frequencies");
        }
    }
    return table;
}

} // namespace fuselab::engine
