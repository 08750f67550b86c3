#include "engine/runtime/hardware.hpp"

#include "engine/backends/cpu/cpu_backend.hpp"
#include "engine/backends/sycl/sycl_backend.hpp"
#include "engine/base/error.hpp"
#include "engine/base/numbers.hpp"
#include "engine/base/strings.hpp"

#ifdef FUSELAB_HAS_CUDA
#include "engine/backends/cuda/cuda_backend.hpp"
#endif

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace fuselab::engine {
namespace {

constexpr int most_logical_devices = 16;

/// A kind of hardware.
struct Family {
    std::string_view prefix;
    bool is_gpu = false;
    int (*count)() = nullptr;
    /// With a device for each of `units`, which may repeat.
    std::unique_ptr<Backend> (*open)(const std::vector<int>& units, const HardwareRequest& request) = nullptr;
    /// Whether to take it unasked, where having a device is not enough.
    bool (*worth_choosing)() = nullptr;
    std::string (*why_none)() = nullptr;

    [[nodiscard]] bool serves_by_default() const {
        return worth_choosing != nullptr ? worth_choosing() : count() > 0;
    }
};

/// The best first. One that this program was built without has no devices.
const std::vector<Family> families = {
#ifdef FUSELAB_HAS_CUDA
    {"CUDA", true, cuda_device_count,
     [](const std::vector<int>& units, const HardwareRequest& request) {
         return open_cuda_backend({.ordinals = units,
                                   .graphs = request.graphs,
                                   .dependent_launch = request.dependent_launch,
                                   .peer_copies = request.peer_copies});
     }},
#else
    {"CUDA", true, [] { return 0; }},
#endif
    {"SYCL", true, sycl_device_count,
     [](const std::vector<int>& units, const HardwareRequest&) { return open_sycl_backend(units); },
     sycl_has_gpu, why_no_sycl_device},
    {"CPU", false, [] { return 1; },
     [](const std::vector<int>& units, const HardwareRequest& request) {
         return open_cpu_backend({.threads = request.threads, .devices = static_cast<int>(units.size())});
     }},
};

struct Choice {
    const Family* family = nullptr;
    std::vector<int> numbers; // as the user sees them: logical, if there are logical devices
};

Choice first_of(const Family& family, const HardwareRequest& request) {
    const int real = std::clamp(request.cards, 1, std::max(family.count(), 1));
    Choice choice{&family, std::vector<int>(request.logical_devices > 0 ? request.logical_devices : real)};
    std::iota(choice.numbers.begin(), choice.numbers.end(), 0);
    return choice;
}

/// A family's name alone stands for its first devices.
Choice parse_name(std::string_view typed, const HardwareRequest& request) {
    const std::string name = upper_case(typed) == "NONE" ? "CPU" : upper_case(typed);
    for (const Family& family : families) {
        if (name == family.prefix) {
            return first_of(family, request);
        }
        if (name.starts_with(family.prefix)) {
            if (const auto number = as_number<int>(name.substr(family.prefix.size())); number >= 0) {
                return {&family, {*number}};
            }
        }
    }
    throw Error(ErrorKind::bad_input, fmt::format("the engine knows no device '{}'", typed),
                "name CPU, CUDA0 or SYCL0, and join several with slashes");
}

Choice choose(const HardwareRequest& request) {
    if (request.devices.empty()) {
        return first_of(*std::ranges::find_if(families, &Family::serves_by_default), request);
    }
    Choice choice;
    for (const std::string_view name : items_of(request.devices, '/')) {
        const Choice named = parse_name(name, request);
        if (choice.family != nullptr && choice.family != named.family) {
            throw Error(
                ErrorKind::unsupported,
                fmt::format("the engine cannot split a model over two kinds of device: {}", request.devices));
        }
        choice.family = named.family;
        for (const int number : named.numbers) {
            if (std::ranges::count(choice.numbers, number) > 0) {
                throw Error(ErrorKind::bad_input, fmt::format("{} names a device twice", request.devices),
                            "show one device as several with --logical-devices");
            }
            choice.numbers.push_back(number);
        }
    }
    return choice;
}

void require_present(const Choice& choice, int logical_devices) {
    const int real = choice.family->count();
    const int shown = real > 0 && logical_devices > 0 ? logical_devices : real;
    if (const int number = std::ranges::max(choice.numbers); number >= shown) {
        const std::string why_none =
            real == 0 && choice.family->why_none != nullptr ? choice.family->why_none() : "";
        throw Error(ErrorKind::unsupported,
                    fmt::format("there is no {0}{1}: the engine sees {2} {0} device{3}",
                                choice.family->prefix, number, shown, shown == 1 ? "" : "s"),
                    real > 0 ? "show one device as several with --logical-devices" : why_none);
    }
}

std::optional<std::size_t> limit_of(const Device& device, std::size_t index,
                                    const std::vector<std::size_t>& caps) {
    if (caps.empty()) {
        return device.free_bytes;
    }
    const std::size_t cap = caps[caps.size() == 1 ? 0 : index];
    return std::min(cap, device.free_bytes.value_or(cap));
}

std::optional<std::size_t> parse_size(std::string_view text) {
    const double amount = take_number<double>(text).value_or(0);
    const std::string unit = upper_case(trimmed(text));
    double scale = unit.empty() || unit == "B" ? 1 : 0;
    double power = 1;
    for (const std::string letter : {"K", "M", "G"}) {
        power *= 1024;
        if (unit == letter || unit == letter + "B" || unit == letter + "IB") {
            scale = power;
        }
    }
    const double bytes = amount * scale;
    const bool valid = bytes >= 1 && bytes < 0x1p62;
    return valid ? std::optional(static_cast<std::size_t>(bytes)) : std::nullopt;
}

} // namespace

Hardware open_hardware(const HardwareRequest& request) {
    if (request.logical_devices < 0 || request.logical_devices > most_logical_devices) {
        throw Error(ErrorKind::bad_input, fmt::format("there can be 1 to {} logical devices, not {}",
                                                      most_logical_devices, request.logical_devices));
    }
    const Choice choice = choose(request);
    require_present(choice, request.logical_devices);
    const std::size_t count = choice.numbers.size();
    if (request.memory_caps.size() > 1 && request.memory_caps.size() != count) {
        throw Error(ErrorKind::bad_input, fmt::format("there are {} memory caps for {} devices",
                                                      request.memory_caps.size(), count));
    }
    const Family& family = *choice.family;
    const bool logical = request.logical_devices > 0;
    Hardware hardware{.backend = family.open(logical ? std::vector(count, 0) : choice.numbers, request),
                      .is_gpu = family.is_gpu};
    for (std::size_t i = 0; i < count; ++i) {
        const bool numbered = family.is_gpu || request.logical_devices > 1;
        hardware.names.push_back(std::string(family.prefix) +
                                 (numbered ? std::to_string(choice.numbers[i]) : ""));
        hardware.limits.push_back(limit_of(hardware.backend->devices()[i], i, request.memory_caps));
    }
    return hardware;
}

std::vector<std::size_t> parse_memory_caps(std::string_view text) {
    std::vector<std::size_t> caps;
    for (const std::string_view item : items_of(text, '/')) {
        const std::optional<std::size_t> bytes = parse_size(item);
        if (!bytes) {
            throw Error(ErrorKind::bad_input, fmt::format("'{}' is not a memory cap", item),
                        "write a size, or one for each device, as in 512MiB/2GiB");
        }
        caps.push_back(*bytes);
    }
    return caps;
}

} // namespace fuselab::engine
