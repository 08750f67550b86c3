#include "bench/arms/engine_names.hpp"

#include "bench/arms/build/cache.hpp"
#include "bench/config/values.hpp"
#include "bench/system/folders.hpp"
#include "bench/system/model_parts.hpp"
#include "engine/base/error.hpp"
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
