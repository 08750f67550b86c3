// An NVML with two cards. The first answers every query; the second, like an old card, only says who it is.
// SCRIPTED_NVML_STATUS fails its start, and SCRIPTED_NVML_HOG is the percentage at which a foreign process
// works.
#include "bench/measure/devices/nvml.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

using namespace fuselab::bench::nvml;

namespace {

constexpr Status not_supported = 3;
constexpr unsigned desktop_pid = 5'000'001; // above any real one
constexpr unsigned hog_pid = 5'000'002;

std::array<char, 2> cards;

unsigned scripted(const char* variable) {
    const char* value = std::getenv(variable);
    return value == nullptr ? 0 : std::strtoul(value, nullptr, 10);
}

template <class T>
Status answer(Handle card, T* target, T value) {
    if (card != cards.data()) {
        return not_supported;
    }
    *target = value;
    return success;
}

Status answer_text(char* target, unsigned size, const char* text) {
    std::snprintf(target, size, "%s", text);
    return success;
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming): NVML's names
extern "C" {

Status nvmlInit_v2() {
    return static_cast<Status>(scripted("SCRIPTED_NVML_STATUS"));
}

Status nvmlSystemGetDriverVersion(char* text, unsigned size) {
    return answer_text(text, size, "580.1");
}

Status nvmlDeviceGetCount_v2(unsigned* count) {
    *count = cards.size();
    return success;
}

Status nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* card) {
    *card = &cards.at(index);
    return success;
}

Status nvmlDeviceGetUUID(Handle card, char* text, unsigned size) {
    return answer_text(text, size,
                       card == cards.data() ? "GPU-aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"
                                            : "GPU-bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb");
}

Status nvmlDeviceGetName(Handle card, char* text, unsigned size) {
    return answer_text(text, size, card == cards.data() ? "Scripted A" : "Scripted B");
}

Status nvmlDeviceGetPciInfo_v3(Handle card, PciInfo* info) {
    return answer(card, info, {.domain = 0, .bus = 0x3b, .device = 0});
}

Status nvmlDeviceGetMemoryInfo(Handle card, Memory* memory) {
    return answer(card, memory, {.total = 8ULL << 30U, .free = 7ULL << 30U, .used = 1ULL << 30U});
}

Status nvmlDeviceGetClockInfo(Handle card, int clock, unsigned* mhz) {
    return answer(card, mhz, clock == clock_sm ? 1980U : 2619U);
}

Status nvmlDeviceGetTemperature(Handle card, int /*sensor*/, unsigned* celsius) {
    return answer(card, celsius, 61U);
}

Status nvmlDeviceGetPowerUsage(Handle card, unsigned* milliwatts) {
    return answer(card, milliwatts, 350'500U);
}

Status nvmlDeviceGetTotalEnergyConsumption(Handle card, Count* millijoules) {
    static Count used = 0;
    return answer(card, millijoules, used += 2500);
}

// Under the name that older drivers have. The card is idle, which is no throttle, and at its power cap.
Status nvmlDeviceGetCurrentClocksThrottleReasons(Handle card, Count* reasons) {
    return answer(card, reasons, Count{0x01 | 0x04});
}

Status nvmlDeviceGetUtilizationRates(Handle card, Utilization* utilization) {
    return answer(card, utilization, {std::max(3U, scripted("SCRIPTED_NVML_HOG"))});
}

Status nvmlDeviceGetComputeRunningProcesses_v3(Handle card, unsigned* count, Process* processes) {
    *count = scripted("SCRIPTED_NVML_HOG") > 0 ? 1 : 0;
    return answer(card, processes, {hog_pid, 1ULL << 20U});
}

Status nvmlDeviceGetGraphicsRunningProcesses_v3(Handle card, unsigned* count, Process* processes) {
    *count = 1;
    return answer(card, processes, {desktop_pid, not_available});
}

Status nvmlDeviceGetProcessUtilization(Handle card, ProcessSample* samples, unsigned* count, Count since) {
    *count = 1;
    const unsigned percent = scripted("SCRIPTED_NVML_HOG");
    return percent == 0 ? not_found : answer(card, samples, {hog_pid, since + 1, percent});
}

} // extern "C"
// NOLINTEND(readability-identifier-naming)
