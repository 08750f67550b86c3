#include "engine/backends/cuda/queue.hpp"

#include "engine/backends/cuda/memory.hpp"
#include "engine/base/error.hpp"

#include <cxxabi.h>
#include <fmt/format.h>

#include <array>
#include <cstdlib>

namespace fuselab::engine::cuda {
namespace {

/// Without return type, namespaces or parameters.
std::string readable_name(const char* mangled) {
    const std::unique_ptr<char, Destroyer<std::free>> demangled(
        abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr));
    std::string name = demangled ? demangled.get() : mangled;
    for (const std::string_view noise : {"void ", "fuselab::engine::cuda::", "(anonymous namespace)::"}) {
        for (std::size_t at = name.find(noise); at != std::string::npos; at = name.find(noise, at)) {
            name.erase(at, noise.size());
        }
    }
    return name.substr(0, name.rfind('('));
}

double peak_bytes_per_second(int ordinal) {
    int kilohertz = 0;
    int bus_bits = 0;
    check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, ordinal), "describe a card");
    check(cudaDeviceGetAttribute(&bus_bits, cudaDevAttrGlobalMemoryBusWidth, ordinal), "describe a card");
    constexpr double transfers_per_cycle = 2;
    return transfers_per_cycle * kilohertz * 1000 * bus_bits / 8;
}

} // namespace

std::pair<Queue, Device> open_queue(int ordinal) {
    select_card(ordinal);
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, ordinal), "describe a card");
    const std::string name = static_cast<const char*>(properties.name);
    if (properties.major < 8) {
        throw Error(ErrorKind::unsupported,
                    fmt::format("{} is sm_{}{}, and the engine needs sm_80 or newer", name, properties.major,
                                properties.minor),
                    "use --device CPU");
    }
    const Card card{properties.multiProcessorCount, properties.sharedMemPerBlockOptin,
                    peak_bytes_per_second(ordinal)};
    Queue queue{ordinal,
                card,
                make_stream(),
                allocate_zeroed(arrival_counters * sizeof(int)),
                allocate_zeroed(max_experts * sizeof(float)),
                properties.integrated != 0};
    const std::size_t free_bytes = MemoryState::now(queue.shares_host_memory).usable_bytes();
    return {std::move(queue), Device{name, free_bytes}};
}

LoadedKernel load_kernel(const void* kernel, const Card& card) {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel), "load a kernel");
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(card.shared_bytes_per_block - attributes.sharedSizeBytes)),
          "raise a kernel's shared memory");
    // Two kernels can share a multiprocessor only if they split its L1 cache and shared memory alike.
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                               cudaSharedmemCarveoutMaxShared),
          "set a kernel's share of the L1 cache");
    const char* mangled = nullptr;
    check(cudaFuncGetName(&mangled, kernel), "name a kernel");
    return {readable_name(mangled), attributes.ptxVersion >= 90};
}

void enqueue(const Launch& launch, cudaStream_t stream, bool overlap) {
    cudaLaunchAttribute attribute{};
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;

    const Grid& grid = launch.grid;
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(grid.blocks.x, grid.blocks.y, grid.blocks.z);
    config.blockDim = dim3(grid.threads);
    config.dynamicSmemBytes = grid.shared_bytes;
    config.stream = stream;
    config.attrs = &attribute;
    config.numAttrs = overlap ? 1 : 0;

    std::array<void*, 1> arguments = {const_cast<std::byte*>(launch.arguments.data())};
    check(cudaLaunchKernelExC(&config, launch.kernel, arguments.data()), "launch a kernel");
}

} // namespace fuselab::engine::cuda
