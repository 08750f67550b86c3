// Stands in for libcupti. When flushed it delivers one kernel before the range "work", and in that range one
// graph launch of three, whose device times lie outside it. $DROPPED records are reported lost.
#include <cupti.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

namespace {

constexpr std::size_t slot_bytes = 512;
CUpti_BuffersCallbackRequestFunc request_buffer = nullptr;
CUpti_BuffersCallbackCompleteFunc return_buffer = nullptr;
CUpti_CallbackFunc see_call = nullptr;

CUpti_ActivityKernel9 kernel(const char* name, std::uint32_t call, std::uint64_t start) {
    CUpti_ActivityKernel9 record{};
    record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    record.name = name;
    record.correlationId = call;
    record.start = start;
    record.end = start + 5;
    return record;
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): CUPTI's
// names
extern "C" {

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
    request_buffer = request;
    return_buffer = complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(std::uint32_t /*flags*/) {
    std::uint8_t* buffer = nullptr;
    std::size_t bytes = 0;
    std::size_t most_records = 0;
    std::size_t used = 0;
    request_buffer(&buffer, &bytes, &most_records);
    const auto add = [&](const auto& record) {
        std::memcpy(buffer + used, &record, sizeof record);
        used += slot_bytes;
    };
    add(kernel("_Z7warm_upv", 1, 10));
    add(CUpti_ActivityMarker2{.kind = CUPTI_ACTIVITY_KIND_MARKER,
                              .flags = CUPTI_ACTIVITY_FLAG_MARKER_START,
                              .timestamp = 20,
                              .id = 1,
                              .name = "work"});
    for (const std::uint64_t start : {41, 42, 43}) {
        add(kernel("_Z4stepILb1EEvPf", 2, start));
    }
    add(CUpti_ActivityMemcpy5{
        .kind = CUPTI_ACTIVITY_KIND_MEMCPY, .start = 16, .end = 19, .correlationId = 3});
    add(CUpti_ActivityAPI{.kind = CUPTI_ACTIVITY_KIND_RUNTIME, .start = 30, .correlationId = 2});
    add(CUpti_ActivityMarker2{.kind = CUPTI_ACTIVITY_KIND_MARKER,
                              .flags = CUPTI_ACTIVITY_FLAG_MARKER_END,
                              .timestamp = 40,
                              .id = 1});
    return_buffer(nullptr, 0, buffer, bytes, used);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t used, CUpti_Activity** record) {
    std::uint8_t* next = *record == nullptr ? buffer : reinterpret_cast<std::uint8_t*>(*record) + slot_bytes;
    *record = reinterpret_cast<CUpti_Activity*>(next);
    return next < buffer + used ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, std::uint32_t /*stream*/,
                                              std::size_t* dropped) {
    const char* text = std::getenv("DROPPED");
    *dropped = text != nullptr ? std::strtoul(text, nullptr, 10) : 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(std::uint64_t* now) {
    *now = 1;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind /*kind*/) {
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*subscriber*/, CUpti_CallbackFunc callback,
                           void* /*user*/) {
    see_call = callback;
    return CUPTI_SUCCESS;
}

/// At once it reports a launch with packed arguments, a copy on the device, and a copy from the host.
CUptiResult cuptiEnableDomain(std::uint32_t /*enable*/, CUpti_SubscriberHandle /*subscriber*/,
                              CUpti_CallbackDomain domain) {
    const auto report = [&](const char* name, std::uint32_t call, const auto& parameters) {
        const CUpti_CallbackData data{.callbackSite = CUPTI_API_EXIT,
                                      .functionName = name,
                                      .functionParams = &parameters,
                                      .correlationId = call};
        see_call(nullptr, domain, 0, &data);
    };
    std::array<std::uint64_t, 4> packed{0x7f0000001000, 5120, 0, 0x7f0000002000};
    std::size_t bytes = sizeof packed;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's keys are small numbers
    std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, packed.data(), CU_LAUNCH_PARAM_BUFFER_SIZE,
                               &bytes};
    report("cuLaunchKernel_ptsz", 1, cuLaunchKernel_params{.extra = extra.data()});
    report("cuMemcpyDtoDAsync_v2", 3, cuMemcpyDtoDAsync_v2_params{0x7f0000003000, 0x7f0000002000});
    report("cuMemcpyHtoDAsync_v2", 4, cuMemcpyHtoDAsync_v2_params{0x7f0000003000});
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult /*result*/, const char** /*text*/) {
    return CUPTI_ERROR_INVALID_PARAMETER;
}

int InitializeInjectionNvtx2(void* /*export_table*/) {
    return 0;
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
