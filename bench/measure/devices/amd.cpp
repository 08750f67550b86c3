// AMD's GPUs: read from the amdgpu driver's files in sysfs, and numbered as HIP numbers them.
#include "bench/measure/devices/vendor.hpp"
#include "bench/system/command.hpp"
#include "engine/base/numbers.hpp"
#include "engine/base/strings.hpp"

#include <algorithm>
#include <fstream>

namespace fuselab::bench {
namespace {

using Path = std::filesystem::path;

constexpr const char* amd_pci_id = "0x1002";

/// None for a file that is absent or refuses to be read, as many do while a card sleeps.
std::vector<std::string> lines_of(const Path& file) {
    std::vector<std::string> lines;
    std::ifstream stream(file);
    for (std::string line; std::getline(stream, line);) {
        lines.emplace_back(trimmed(line));
    }
    return lines;
}

std::string text_of(const Path& file) {
    const std::vector<std::string> lines = lines_of(file);
    return lines.empty() ? "" : lines.front();
}

std::optional<double> scaled(const Path& file, double per_unit) {
    const std::optional<std::int64_t> number = leading_number<std::int64_t>(text_of(file));
    return number ? std::optional(static_cast<double>(*number) / per_unit) : std::nullopt;
}

/// The entries called PREFIX and a number, by that number.
std::map<std::int64_t, Path> numbered_entries(const Path& folder, std::string_view prefix) {
    std::map<std::int64_t, Path> entries;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error); !error && entry != end(entry);
         entry.increment(error)) {
        const std::string name = entry->path().filename();
        if (const auto number = name.starts_with(prefix)
                                    ? leading_number<std::int64_t>(name.substr(prefix.size()))
                                    : std::nullopt) {
            entries[*number] = entry->path();
        }
    }
    return entries;
}

/// The file lists levels, and stars the present one: "1: 1700Mhz *".
std::optional<double> present_level_mhz(const Path& file) {
    for (const std::string& line : lines_of(file)) {
        if (line.ends_with('*')) {
            return leading_number<std::int64_t>(trimmed(line.substr(line.find(':') + 1)));
        }
    }
    return std::nullopt;
}

/// A GPU as ROCm's kernel driver shows it.
struct ComputeNode {
    std::int64_t render_minor = 0;
    std::string gpu_id;
};

/// In ROCm's order. Nodes of processors have no render device, and those of withheld cards cannot be read.
std::vector<ComputeNode> compute_nodes(const Path& sysfs) {
    constexpr std::string_view key = "drm_render_minor ";
    std::vector<ComputeNode> nodes;
    for (const auto& [number, folder] : numbered_entries(sysfs / "class/kfd/kfd/topology/nodes", "")) {
        for (const std::string& line : lines_of(folder / "properties")) {
            if (const auto minor =
                    line.starts_with(key) ? leading_number<std::int64_t>(line.substr(key.size())) : 0;
                minor > 0) {
                nodes.push_back({*minor, text_of(folder / "gpu_id")});
            }
        }
    }
    return nodes;
}

class AmdCard : public Device {
public:
    AmdCard(const Path& sysfs, Path folder, std::string gpu_id)
        : folder_(std::move(folder)),
          process_folder_(sysfs / "class/kfd/kfd/proc"),
          gpu_id_(std::move(gpu_id)) {
        std::error_code ignored;
        const std::string address = std::filesystem::canonical(folder_, ignored).filename();
        const std::string unique_id = text_of(folder_ / "unique_id");
        const std::string product = text_of(folder_ / "product_name"); // only server cards have one
        identity_ = {.uuid = unique_id.empty() ? "amd-" + address : "GPU-" + unique_id,
                     .name = product.empty() ? "AMD GPU " + text_of(folder_ / "device") : product,
                     .driver = text_of(sysfs / "module/amdgpu/version"),
                     .pci_address = address,
                     .memory_bytes = leading_number<std::int64_t>(text_of(folder_ / "mem_info_vram_total"))};
        const auto monitors = numbered_entries(folder_ / "hwmon", "hwmon");
        monitor_ = monitors.empty() ? folder_ / "hwmon" : monitors.begin()->second;
    }

    [[nodiscard]] const DeviceIdentity& identity() const override { return identity_; }

    /// Throttling is left unknown: it is only in a binary table whose layout changes with the card.
    Reading read() override {
        const auto either = [](std::optional<double> first, std::optional<double> second) {
            return first ? first : second;
        };
        return {.clock_mhz =
                    either(scaled(monitor_ / "freq1_input", 1e6), present_level_mhz(folder_ / "pp_dpm_sclk")),
                .memory_clock_mhz = present_level_mhz(folder_ / "pp_dpm_mclk"),
                // Instinct MI300 has no edge sensor, and starts at the junction's.
                .temperature_celsius =
                    either(scaled(monitor_ / "temp1_input", 1e3), scaled(monitor_ / "temp2_input", 1e3)),
                .power_watts =
                    either(scaled(monitor_ / "power1_average", 1e6), scaled(monitor_ / "power1_input", 1e6)),
                .energy_joules = scaled(monitor_ / "energy1_input", 1e6),
                .busy_percent = scaled(folder_ / "gpu_busy_percent", 1),
                .used_memory_bytes = leading_number<std::int64_t>(text_of(folder_ / "mem_info_vram_used"))};
    }

    /// ROCm's own. Each is listed under every card, with no memory on those that it does not use.
    std::optional<std::vector<DeviceProcess>> processes() override {
        std::error_code ignored;
        if (gpu_id_.empty() || !is_directory(process_folder_, ignored)) {
            return std::nullopt;
        }
        std::vector<DeviceProcess> processes;
        for (const auto& [pid, folder] : numbered_entries(process_folder_, "")) {
            if (const auto bytes = leading_number<std::int64_t>(text_of(folder / ("vram_" + gpu_id_)));
                bytes > 0) {
                processes.push_back({static_cast<int>(pid), bytes});
            }
        }
        return processes;
    }

private:
    Path folder_;
    Path monitor_;
    Path process_folder_;
    std::string gpu_id_;
    DeviceIdentity identity_;
};

/// The list names indices or UUIDs, in the order wanted, and ends at the first entry that names no new
/// device.
Devices chosen_by(const std::optional<std::string>& list, const Devices& devices) {
    if (!list) {
        return devices;
    }
    Devices chosen;
    for (const std::string_view entry : split(*list, ",")) {
        const std::string name = lower_case(trimmed(entry));
        std::size_t index = 0;
        while (index < devices.size() && name != std::to_string(index) &&
               name != lower_case(devices[index]->identity().uuid)) {
            ++index;
        }
        if (index == devices.size() || std::ranges::count(chosen, devices[index]) > 0) {
            break;
        }
        chosen.push_back(devices[index]);
    }
    return chosen;
}

/// HIP's variable, or CUDA's in its place, chooses among the devices that ROCm's has left.
Devices in_hip_order(const Devices& in_rocm_order, const EnvironmentChanges& environment) {
    if (std::ranges::count(in_rocm_order, nullptr) > 0) {
        throw Error(ErrorKind::unsupported, "a card is split into partitions, which cannot be told apart");
    }
    std::optional<std::string> hip_list;
    for (const char* variable : {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"}) {
        if (auto list = environment_value(variable, environment); list && !list->empty()) {
            hip_list = std::move(list);
        }
    }
    return chosen_by(hip_list,
                     chosen_by(environment_value("ROCR_VISIBLE_DEVICES", environment), in_rocm_order));
}

} // namespace

Vendor find_amd(const Path& sysfs) {
    Vendor vendor{.name = "AMD", .source = "sysfs", .back_end = "ROCm", .pci_id = amd_pci_id};
    const std::vector<ComputeNode> nodes = compute_nodes(sysfs);
    Devices in_rocm_order(nodes.size());
    for (const auto& [minor, folder] : numbered_entries(sysfs / "class/drm", "renderD")) {
        if (text_of(folder / "device/vendor") == amd_pci_id) {
            const auto node = std::ranges::find(nodes, minor, &ComputeNode::render_minor);
            vendor.devices.push_back(
                std::make_shared<AmdCard>(sysfs, folder / "device", node != nodes.end() ? node->gpu_id : ""));
            if (node != nodes.end()) {
                in_rocm_order[node - nodes.begin()] = vendor.devices.back();
            }
        }
    }
    if (vendor.devices.empty()) {
        vendor.problem = "no card is bound to the amdgpu driver; see what dmesg says of it";
    }
    vendor.visible = std::bind_front(in_hip_order, in_rocm_order);
    return vendor;
}

} // namespace fuselab::bench
