#include "bench/arms/workers/engine/load_request.hpp"

#include "bench/arms/workers/engine/fields.hpp"

#include <algorithm>

namespace fuselab::bench {
namespace {

using Json = nlohmann::json;

engine::Settings settings_of(const Json& request, const EngineSwitches& switches) {
    const std::string cache_type = text_of(request, "cache_type_k", "f16");
    if (text_of(request, "cache_type_v", "f16") != cache_type) {
        throw Error(ErrorKind::unsupported, "the engine keeps keys and values in one type",
                    "set both cache types alike");
    }
    if (!value_of(request, "flash_attention", true)) {
        throw Error(ErrorKind::unsupported, "the engine's attention is always fused");
    }
    if (!value_of(request, "mmap", true)) {
        throw Error(ErrorKind::unsupported, "the engine always maps the model's file");
    }
    engine::Settings settings{.fusions = switches.fusions};
    settings.layout.context = count_of(request, "context", settings.layout.context, 1);
    settings.layout.cache_type = engine::parse_cache_type(cache_type);
    settings.layout.split.mode = engine::parse_split_mode(text_of(request, "split_mode", "layer"));
    if (const std::string shares = text_of(request, "tensor_split"); !shares.empty()) {
        settings.layout.split.shares = engine::parse_shares(shares);
    }
    settings.micro_batch = count_of(request, "ubatch", settings.micro_batch, 1);
    return settings;
}

engine::HardwareRequest hardware_of(const Json& request, const engine::Split& split,
                                    const EngineSwitches& switches) {
    const std::string caps = text_of(request, "memory_cap");
    return {.devices = value_of(request, "gpu_layers", -1) == 0 ? "CPU" : text_of(request, "devices"),
            .cards = static_cast<int>(split.shares.size()),
            .logical_devices = count_of(request, "logical_devices", 0),
            .memory_caps = caps.empty() ? std::vector<std::size_t>{} : engine::parse_memory_caps(caps),
            .threads = count_of(request, "threads", 0),
            .graphs = value_of(request, "gpu_graphs", switches.graphs),
            .dependent_launch = value_of(request, "dependent_launch", switches.dependent_launch)};
}

} // namespace

LoadRequest read_load_request(const Json& request, const EngineSwitches& switches) {
    LoadRequest load{.model = text_of(request, "model"),
                     .settings = settings_of(request, switches),
                     .batch = count_of(request, "batch", 2048, 1)};
    load.settings.micro_batch = std::min(load.settings.micro_batch, load.batch);
    load.hardware = hardware_of(request, load.settings.layout.split, switches);
    return load;
}

} // namespace fuselab::bench
