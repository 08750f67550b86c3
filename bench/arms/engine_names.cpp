#include "bench/arms/engine_names.hpp"

#include "bench/arms/build/cache.hpp"
#include "bench/config/values.hpp"
#include "bench/system/folders.hpp"
#include "bench/system/model_parts.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"
#include "engine/formats/gguf/gguf_file.hpp"
#include "engine/fusion/selection.hpp"
#include "engine/synthetic/synthetic.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

namespace fuselab::bench {

void require_fusions(const std::string& selection) {
    engine::select_passes(selection);
}

std::vector<std::string> fusions_named(const std::vector<std::string>& words) {
    std::vector<std::string> names;
    for (const engine::Pass* pass : engine::select_passes(fmt::to_string(fmt::join(words, ",")))) {
        names.emplace_back(pass->name);
    }
    if (names.empty()) {
        throw Error(ErrorKind::bad_input, "that leaves no fusion to measure", "name some, or all");
    }
    return names;
}

void require_model_name(const std::string& model) {
    if (engine::is_synthetic_name(model)) {
        engine::parse_synthetic_name(model);
    }
}

std::vector<std::string> synthetic_names() {
    std::vector<std::string> names;
    for (const auto& shape : engine::named_shapes()) {
        for (const auto& mix : engine::named_mixes()) {
            names.push_back(fmt::format("synth:{}:{}", shape.name, mix.name));
        }
    }
    return names;
}

double model_bytes(const std::string& model) {
    if (engine::is_synthetic_name(model)) {
        return static_cast<double>(engine::count_weight_bytes(engine::parse_synthetic_name(model)));
    }
    return static_cast<double>(model_file_bytes(expand_home(model)).value_or(0));
}

std::optional<std::string> weight_type_in_file(const std::string& model) {
    // By general.file_type, with a dash for the numbers that are no longer in use.
    static const std::vector<std::string_view> names = split(
        "F32 F16 Q4_0 Q4_1 - - - Q8_0 Q5_0 Q5_1 Q2_K Q3_K_S Q3_K_M Q3_K_L Q4_K_S Q4_K_M Q5_K_S Q5_K_M Q6_K "
        "IQ2_XXS IQ2_XS Q2_K_S IQ3_XS IQ3_XXS IQ1_S IQ4_NL IQ3_S IQ3_M IQ2_S IQ2_M IQ4_XS IQ1_M BF16 - - - "
        "TQ1_0 TQ2_0 MXFP4_MOE NVFP4 Q1_0 Q2_0",
        " ");
    if (std::error_code absent; !std::filesystem::exists(expand_home(model), absent)) {
        return std::nullopt;
    }
    const std::string remedy = "give --quantization";
    std::int64_t number = 0;
    try {
        number = engine::GgufFile(expand_home(model)).metadata().integer("general.file_type").value_or(-1);
    } catch (const Error& error) {
        throw Error(ErrorKind::bad_input, error.what(), remedy);
    }
    if (number < 0 || number >= std::ssize(names) || names[number] == "-") {
        throw Error(ErrorKind::bad_input, fmt::format("{} does not name a weight type of llama.cpp's", model),
                    remedy);
    }
    return std::string(names[number]);
}

std::string model_file(const std::string& model, const std::function<void(const std::string&)>& tell) {
    if (!engine::is_synthetic_name(model)) {
        return expand_home(model);
    }
    const std::filesystem::path file = engine::synthetic_model_path(model, cache_folder());
    static std::map<std::filesystem::path, std::shared_ptr<FileLock>> leases;
    leases[file] = builder::lease_model(file);
    if (!exists(file)) {
        tell("making " + model);
    }
    return engine::cached_synthetic_model(model, cache_folder());
}

} // namespace fuselab::bench
