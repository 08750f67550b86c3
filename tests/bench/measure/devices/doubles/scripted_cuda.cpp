// A CUDA driver with the two cards of scripted_nvml.cpp. It takes the second to be the faster, and so lists
// it first.
#include <cstdlib>
#include <cstring>
#include <string>

namespace {

/// A digit for each visible card, by its place in CUDA's order.
std::string visible() {
    const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES");
    std::string digits = chosen == nullptr ? "01" : chosen;
    std::erase(digits, ',');
    return digits;
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): the driver's names
extern "C" {

int cuInit(unsigned /*flags*/) {
    if (std::getenv("SCRIPTED_CUDA_BROKEN") != nullptr) {
        return 999;
    }
    return visible().empty() ? 100 : 0;
}

int cuDeviceGetCount(int* count) {
    *count = static_cast<int>(visible().size());
    return 0;
}

int cuDeviceGet(int* device, int ordinal) {
    *device = visible().at(ordinal) - '0';
    return 0;
}

int cuDeviceGetUuid(unsigned char* uuid, int device) {
    std::memset(uuid, device == 0 ? 0xbb : 0xaa, 16);
    return 0;
}

} // extern "C"
// NOLINTEND(readability-identifier-naming)
