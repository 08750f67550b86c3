#include "bench/arms/workers/engine/load_request.hpp"

#include "bench/arms/workers/engine/fields.hpp"
#include "bench/core/settings.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace fuselab::bench {
namespace {

using Json = nlohmann::json;

/// Any other key would label a result that it had no part in. A setting may still say that it is off.
void refuse_unused_keys(const Json& request) {
    const std::set<std::string> used{"op",
                                     "protocol",
                                     "model",
                                     "context",
                                     "verbose",
                                     "gpu_graphs",
                                     "dependent_launch",
                                     setting::depth.key,
                                     setting::devices.key,
                                     setting::tensor_split.key,
                                     setting::split_mode.key,
                                     setting::logical_devices.key,
                                     setting::memory_cap.key,
                                     setting::gpu_layers.key,
                                     setting::batch.key,
                                     setting::ubatch.key,
                                     setting::threads.key,
                                     setting::flash_attention.key,
                                     setting::cache_type_k.key,
                                     setting::cache_type_v.key,
                                     setting::mmap.key,
                                     setting::speculation.key};
    const Json off{{setting::main_gpu.key, 0},
                   {setting::cpu_expert_layers.key, 0},
                   {setting::cache_on_cpu.key, false},
                   {setting::sequences.key, 1},
                   {setting::server_slots.key, 1}};
    std::vector<std::string> unused;
    for (const auto& [key, value] : request.items()) {
        if (!used.contains(key) && !value.is_null() && value != off.value(key, Json())) {
            unused.push_back(key);
        }
    }
    if (!unused.empty()) {
        throw Error(ErrorKind::unsupported,
                    fmt::format("the engine has no use for {}", fmt::join(unused, ", ")));
    }
    constexpr int every_layer = 99; // as people write it
    if (const int layers = value_of(request, setting::gpu_layers.key, -1);
        layers > 0 && layers < every_layer) {
        throw Error(ErrorKind::unsupported, "the engine does not share layers between the CPU and a GPU",
                    "give -ngl 0 or 99");
    }
}

engine::Settings settings_of(const Json& request, const EngineSwitches& switches) {
    const std::string cache_type = text_of(request, setting::cache_type_k.key, "f16");
    if (text_of(request, setting::cache_type_v.key, "f16") != cache_type) {
        throw Error(ErrorKind::unsupported, "the engine keeps keys and values in one type",
                    "set both cache types alike");
    }
    if (request.value(setting::flash_attention.key, Json()) != setting::automatic &&
        !value_of(request, setting::flash_attention.key, true)) {
        throw Error(ErrorKind::unsupported, "the engine's attention is always fused");
    }
    if (!value_of(request, setting::mmap.key, true)) {
        throw Error(ErrorKind::unsupported, "the engine always maps the model's file");
    }
    engine::Settings settings{.fusions = switches.fusions};
    settings.layout.context = count_of(request, "context", settings.layout.context, 1);
    settings.layout.cache_type = engine::parse_cache_type(cache_type);
    settings.layout.split.mode = engine::parse_split_mode(text_of(request, setting::split_mode.key, "layer"));
    if (const std::string shares = text_of(request, setting::tensor_split.key); !shares.empty()) {
        settings.layout.split.shares = engine::parse_shares(shares);
    }
    settings.micro_batch = count_of(request, setting::ubatch.key, settings.micro_batch, 1);
    return settings;
}

engine::HardwareRequest hardware_of(const Json& request, const engine::Split& split,
                                    const EngineSwitches& switches) {
    const std::string caps = text_of(request, setting::memory_cap.key);
    return {.devices = value_of(request, setting::gpu_layers.key, -1) == 0
                           ? "CPU"
                           : text_of(request, setting::devices.key),
            .cards = static_cast<int>(split.shares.size()),
            .logical_devices = count_of(request, setting::logical_devices.key, 0),
            .memory_caps = caps.empty() ? std::vector<std::size_t>{} : engine::parse_memory_caps(caps),
            .threads = count_of(request, setting::threads.key, 0),
            .graphs = value_of(request, "gpu_graphs", switches.graphs),
            .dependent_launch = value_of(request, "dependent_launch", switches.dependent_launch)};
}

} // namespace

LoadRequest read_load_request(const Json& request, const EngineSwitches& switches) {
    refuse_unused_keys(request);
    LoadRequest load{.model = text_of(request, "model"),
                     .settings = settings_of(request, switches),
                     .batch = count_of(request, setting::batch.key, 2048, 1)};
    load.settings.micro_batch = std::min(load.settings.micro_batch, load.batch);
    const std::string speculation = text_of(request, setting::speculation.key, "none");
    load.mtp = parse_mtp(speculation);
    if (!load.mtp && speculation != "none") {
        throw Error(ErrorKind::unsupported, fmt::format("the engine has no speculation '{}'", speculation),
                    "it has mtp");
    }
    load.settings.layout.draft_depth = load.mtp ? load.mtp->depth : 0;
    load.hardware = hardware_of(request, load.settings.layout.split, switches);
    return load;
}

} // namespace fuselab::bench
