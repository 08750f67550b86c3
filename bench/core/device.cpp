#include "bench/core/device.hpp"

#include "engine/base/numbers.hpp"
#include "engine/base/strings.hpp"

namespace fuselab::bench {

DeviceName parse_device_name(std::string_view name) {
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    DeviceName parsed{std::string(name.substr(0, digits)),
                      as_number<std::size_t>(name.substr(digits)).value_or(0)};
    for (const char* known : {"CPU", "CUDA", "ROCm", "SYCL", "Vulkan"}) {
        if (lower_case(known) == lower_case(parsed.back_end)) {
            parsed.back_end = known;
        }
    }
    return parsed;
}

std::string usual_spelling(std::string_view name) {
    std::string spelling = parse_device_name(name).back_end;
    return spelling.append(name.substr(spelling.size()));
}

bool names_cpu(std::string_view devices) {
    const std::string name = lower_case(devices);
    return name.starts_with("cpu") || name == "none";
}

} // namespace fuselab::bench
