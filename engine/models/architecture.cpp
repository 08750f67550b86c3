#include "engine/models/architecture.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

namespace fuselab::engine {

namespace architectures {
extern const Architecture llama, qwen2, qwen3, qwen3moe, qwen35, qwen35moe;
} // namespace architectures

const Architecture& architecture_of(const Metadata& metadata) {
    static constexpr std::array all = {&architectures::llama,  &architectures::qwen2,
                                       &architectures::qwen3,  &architectures::qwen3moe,
                                       &architectures::qwen35, &architectures::qwen35moe};
    const std::optional<std::string> name = metadata.text("general.architecture");
    if (!name) {
        throw malformed("the file is not a model: it has no general.architecture");
    }
    std::vector<std::string_view> known;
    for (const Architecture* architecture : all) {
        if (architecture->name == *name) {
            return *architecture;
        }
        known.push_back(architecture->name);
    }
    throw malformed(fmt::format("the model needs the architecture {}", quoted_name(*name)),
                    fmt::format("the engine runs {}", fmt::join(known, ", ")));
}

} // namespace fuselab::engine
