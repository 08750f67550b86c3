#include "bench/trace/cupti/arguments.hpp"

#include <dlfcn.h>

#include <cstring>
#include <string_view>

namespace fuselab::bench::cupti {
namespace {

void take_words(const void* bytes, std::size_t count, Arguments& arguments) {
    for (std::size_t offset = 0; offset + sizeof(std::uint64_t) <= count; offset += sizeof(std::uint64_t)) {
        std::uint64_t word = 0;
        std::memcpy(&word, static_cast<const char*>(bytes) + offset, sizeof word);
        if (word >> 32U != 0 && word >> 56U == 0) {
            arguments.words.push_back(word);
        }
    }
}

/// The runtime passes a CUkernel where the signature says CUfunction, and each has a query of its own.
std::optional<std::size_t> parameter_bytes(CUfunction function, std::size_t index) {
    using Query = CUresult (*)(CUfunction, std::size_t, std::size_t*, std::size_t*);
    static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
    static const auto of_function = reinterpret_cast<Query>(dlsym(driver, "cuFuncGetParamInfo"));
    static const auto of_kernel = reinterpret_cast<Query>(dlsym(driver, "cuKernelGetParamInfo"));
    std::size_t offset = 0;
    std::size_t bytes = 0;
    // A handle of the right kind fails with "invalid value" past its last parameter.
    for (const Query query : {of_function, of_kernel}) {
        if (query != nullptr && query(function, 0, &offset, &bytes) == CUDA_SUCCESS) {
            return query(function, index, &offset, &bytes) == CUDA_SUCCESS ? std::optional(bytes)
                                                                           : std::nullopt;
        }
    }
    return std::nullopt;
}

Arguments of_kernel(CUfunction function, void** parameters, void** extra) {
    Arguments arguments;
    for (std::size_t index = 0; parameters != nullptr; ++index) {
        const std::optional<std::size_t> bytes = parameter_bytes(function, index);
        if (!bytes) {
            break;
        }
        take_words(parameters[index], *bytes, arguments);
    }
    const void* packed = nullptr;
    std::size_t packed_bytes = 0;
    for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        const auto key = reinterpret_cast<std::uintptr_t>(extra[0]);
        if (key == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) {
            packed = extra[1];
        } else if (key == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) {
            packed_bytes = *static_cast<const std::size_t*>(extra[1]);
        }
    }
    take_words(packed, packed != nullptr ? packed_bytes : 0, arguments);
    return arguments;
}

std::optional<Arguments> of_plane_copy(const CUDA_MEMCPY2D& copy) {
    if (copy.srcMemoryType == CU_MEMORYTYPE_HOST || copy.dstMemoryType == CU_MEMORYTYPE_HOST) {
        return std::nullopt;
    }
    return Arguments{"memcpy", {copy.srcDevice + copy.srcXInBytes, copy.dstDevice + copy.dstXInBytes}};
}

template <class Parameters>
const Parameters& as(const CUpti_CallbackData& call) {
    return *static_cast<const Parameters*>(call.functionParams);
}

} // namespace

// A call's versions, and its forms that take a stream, all begin with the same parameters.
std::optional<Arguments> arguments_of(const CUpti_CallbackData& call) {
    std::string_view name = call.functionName;
    name = name.substr(0, name.find('_'));
    name.remove_suffix(name.ends_with("Async") ? std::string_view("Async").size() : 0);
    if (name == "cuLaunchKernel") {
        const auto& launch = as<cuLaunchKernel_params>(call);
        return of_kernel(launch.f, launch.kernelParams, launch.extra);
    }
    if (name == "cuLaunchKernelEx") {
        const auto& launch = as<cuLaunchKernelEx_params>(call);
        return of_kernel(launch.f, launch.kernelParams, launch.extra);
    }
    if (name == "cuLaunchCooperativeKernel") {
        const auto& launch = as<cuLaunchCooperativeKernel_params>(call);
        return of_kernel(launch.f, launch.kernelParams, nullptr);
    }
    if (name == "cuMemcpy" || name == "cuMemcpyDtoD") {
        const auto& copy = as<cuMemcpy_params>(call);
        return Arguments{"memcpy", {copy.src, copy.dst}};
    }
    if (name == "cuMemcpyPeer") {
        const auto& copy = as<cuMemcpyPeer_params>(call);
        return Arguments{"memcpy", {copy.srcDevice, copy.dstDevice}};
    }
    if (name == "cuMemcpy2D" || name == "cuMemcpy2DUnaligned") {
        return of_plane_copy(*as<cuMemcpy2D_v2_params>(call).pCopy);
    }
    if (name.starts_with("cuMemsetD")) {
        return Arguments{"memset", {as<cuMemsetD8_v2_params>(call).dstDevice}};
    }
    return std::nullopt;
}

} // namespace fuselab::bench::cupti
