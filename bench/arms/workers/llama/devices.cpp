#include "bench/arms/workers/llama/devices.hpp"

#include "bench/arms/workers/llama/buffer_type.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <sstream>

namespace fuselab::bench::llama {
namespace {

std::vector<std::string> split(const std::string& text, char separator) {
    std::vector<std::string> parts;
    std::istringstream stream(text);
    for (std::string part; std::getline(stream, part, separator);) {
        parts.push_back(part);
    }
    return parts;
}

std::vector<ggml_backend_dev_t> all_gpus() {
    std::vector<ggml_backend_dev_t> gpus;
    for (std::size_t index = 0; index < ggml_backend_dev_count(); ++index) {
        ggml_backend_dev_t device = ggml_backend_dev_get(index);
        const auto type = ggml_backend_dev_type(device);
        if (type != GGML_BACKEND_DEVICE_TYPE_CPU && type != GGML_BACKEND_DEVICE_TYPE_ACCEL) {
            gpus.push_back(device);
        }
    }
    return gpus;
}

ggml_backend_dev_t gpu_named(const std::string& name) {
    const std::vector<ggml_backend_dev_t> gpus = all_gpus();
    if (const auto found = std::ranges::find(gpus, ggml_backend_dev_by_name(name.c_str()));
        found != gpus.end()) {
        return *found;
    }
    std::string known = "CPU";
    for (ggml_backend_dev_t gpu : gpus) {
        known += std::string(", ") + ggml_backend_dev_name(gpu);
    }
    throw Error(ErrorKind::unsupported, "this build has no device '" + name + "' here", "it has " + known);
}

bool lies_on(const Buffer& buffer, ggml_backend_dev_t gpu) {
    return spans_device(buffer.type, ggml_backend_dev_name(gpu));
}

bool has_cpu() {
    return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU) != nullptr;
}

void require_split(const Settings& settings, std::size_t candidates, const std::vector<Buffer>& buffers) {
    if (const std::size_t shares = split(settings.tensor_split, '/').size();
        shares > std::max<std::size_t>(candidates, 1)) {
        throw Error(ErrorKind::unsupported, "the split " + settings.tensor_split + " needs " +
                                                std::to_string(shares) + " GPUs, and this build has " +
                                                std::to_string(candidates) + " to use");
    }
    const auto is_split = [](const Buffer& buffer) { return buffer.type.ends_with("_Split"); };
    if (settings.split_mode == "row" && std::ranges::none_of(buffers, is_split)) {
        throw Error(ErrorKind::unsupported, "these devices cannot split by rows");
    }
}

} // namespace

void start_backends(const Settings& settings, const std::vector<std::string>& folders) {
    if (settings.logical_devices > 1) {
        setenv("GGML_CUDA_DEVICES", std::to_string(settings.logical_devices).c_str(), 1);
    }
    for (const std::string& folder : folders) {
        if (!has_cpu()) {
            ggml_backend_load_all_from_path(folder.c_str());
        }
    }
    if (!has_cpu()) {
        ggml_backend_load_all();
    }
    if (!has_cpu()) {
        throw Error(ErrorKind::unsupported, "this build's CPU back end was not found");
    }
    llama_backend_init();
    if (settings.logical_devices > 1 && std::ssize(all_gpus()) < settings.logical_devices) {
        throw Error(ErrorKind::unsupported, "this build cannot show one device as several");
    }
}

std::vector<ggml_backend_dev_t> chosen_devices(const Settings& settings) {
    std::vector<ggml_backend_dev_t> devices;
    if (settings.devices.empty() || settings.devices == "auto") {
        // A tensor split makes every device that it is given take part, with a share or without.
        const std::size_t shares = split(settings.tensor_split, '/').size();
        if (settings.split_mode == "tensor" && shares > 0 && shares < all_gpus().size()) {
            devices = all_gpus();
            devices.resize(shares);
            devices.push_back(nullptr);
        }
        return devices;
    }
    if (settings.devices != "CPU" && settings.devices != "none") {
        for (const std::string& name : split(settings.devices, '/')) {
            devices.push_back(gpu_named(name));
        }
    }
    devices.push_back(nullptr);
    return devices;
}

std::vector<float> device_shares(const Settings& settings) {
    std::vector<float> shares;
    for (const std::string& part : split(settings.tensor_split, '/')) {
        char* end = nullptr;
        shares.push_back(std::strtof(part.c_str(), &end));
        if (part.empty() || *end != '\0' || !std::isfinite(shares.back()) || shares.back() < 0) {
            throw Error(ErrorKind::bad_input, "'" + settings.tensor_split + "' is no split",
                        "write it as 3/1");
        }
    }
    shares.resize(std::max(shares.size(), llama_max_devices()));
    return shares;
}

Placement placement(const Settings& settings, const std::vector<Buffer>& buffers) {
    std::vector<ggml_backend_dev_t> candidates = chosen_devices(settings);
    if (candidates.empty()) {
        candidates = all_gpus();
    }
    std::erase(candidates, nullptr);
    require_split(settings, candidates.size(), buffers);

    Placement result;
    for (ggml_backend_dev_t gpu : candidates) {
        if (std::ranges::any_of(buffers, [&](const Buffer& buffer) {
                return buffer.holds_weights && lies_on(buffer, gpu);
            })) {
            result.gpus.push_back(gpu);
        }
    }
    for (const Buffer& buffer : buffers) {
        // A buffer that spans devices is logged with the size of one device's part.
        const auto copies =
            std::ranges::count_if(result.gpus, [&](ggml_backend_dev_t gpu) { return lies_on(buffer, gpu); });
        result.memory_bytes += buffer.bytes * (result.gpus.empty() ? 1 : copies);
    }
    return result;
}

} // namespace fuselab::bench::llama
