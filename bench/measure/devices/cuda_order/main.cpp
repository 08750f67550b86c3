// Prints the UUID of each GPU that a CUDA program would see, in CUDA's order. Only the driver knows that
// order, and it reads its variables once a process, so this is a program of its own.
#include <dlfcn.h>

#include <array>
#include <cstdio>

namespace {

using Uuid = std::array<unsigned char, 16>;

/// As NVML spells it.
void print(const Uuid& uuid) {
    std::printf("GPU");
    for (int index = 0; const unsigned char byte : uuid) {
        const bool starts_group = index == 0 || (index >= 4 && index <= 10 && index % 2 == 0);
        std::printf(starts_group ? "-%02x" : "%02x", byte);
        ++index;
    }
    std::printf("\n");
}

template <class... Arguments>
int call(void* driver, const char* name, Arguments... arguments) {
    constexpr int not_found = 500;
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
    return function == nullptr ? not_found : function(arguments...);
}

} // namespace

int main() {
    void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
    if (driver == nullptr) {
        std::fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    constexpr int no_device = 100;
    int count = 0;
    int status = call(driver, "cuInit", 0U);
    status = status != 0 ? status : call(driver, "cuDeviceGetCount", &count);
    for (int ordinal = 0; ordinal < count && status == 0; ++ordinal) {
        int device = 0;
        Uuid uuid{};
        status = call(driver, "cuDeviceGet", &device, ordinal);
        // Unlike its _v2, this names the whole card when the device is a MIG instance.
        status = status != 0 ? status : call(driver, "cuDeviceGetUuid", &uuid, device);
        print(uuid);
    }
    if (status != 0 && status != no_device) {
        std::fprintf(stderr, "the CUDA driver answered with error %d\n", status);
        return 1;
    }
    return 0;
}
