#include "bench/trace/level_zero/timer.hpp"

#include "bench/trace/level_zero/tracer.hpp"

#include <cmath>
#include <utility>

#define FUSELAB_ZE(name, ...)                                                                                \
    (loader_function<decltype(name)>(loader_, #name)(__VA_ARGS__) == ZE_RESULT_SUCCESS)

namespace fuselab::bench::level_zero {
namespace {

constexpr std::uint32_t events_in_pool = 1024;

/// Of the append that this thread is making.
thread_local ze_event_handle_t our_event = nullptr;
thread_local ze_event_handle_t programs_event = nullptr;

} // namespace

void Timer::add_list(ze_command_list_handle_t list, ze_context_handle_t context, ze_device_handle_t device) {
    // From this version of the structure on, the resolution is in ticks a second, and no longer rounded.
    ze_device_properties_t properties{.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
                                      .type = ZE_DEVICE_TYPE_GPU};
    if (FUSELAB_ZE(zeDeviceGetProperties, device, &properties) && properties.timerResolution > 0) {
        const std::uint32_t bits = properties.kernelTimestampValidBits;
        const std::scoped_lock lock(mutex_);
        lists_[list] = {context,
                        {1e9 / static_cast<double>(properties.timerResolution),
                         bits < 64 ? (std::uint64_t{1} << bits) - 1 : ~std::uint64_t{0}}};
    }
}

void Timer::remove_list(ze_command_list_handle_t list) {
    collect();
    const std::scoped_lock lock(mutex_);
    lists_.erase(list);
}

void Timer::remove_context(ze_context_handle_t context) {
    const std::scoped_lock lock(mutex_);
    collect(events_[context], true);
    for (ze_event_handle_t event : events_[context].all) {
        static_cast<void>(FUSELAB_ZE(zeEventDestroy, event));
    }
    for (ze_event_pool_handle_t pool : events_[context].pools) {
        static_cast<void>(FUSELAB_ZE(zeEventPoolDestroy, pool));
    }
    events_.erase(context);
}

void Timer::before(ze_command_list_handle_t list, ze_event_handle_t& signal) {
    const std::scoped_lock lock(mutex_);
    const auto known = lists_.find(list);
    if (known == lists_.end()) {
        return;
    }
    Events& events = events_[known->second.context];
    collect(events, false);
    if (events.free.empty()) {
        add_pool(known->second.context, events);
    }
    if (!events.free.empty()) {
        our_event = events.free.back();
        events.free.pop_back();
        programs_event = std::exchange(signal, our_event);
    }
}

void Timer::after(ze_command_list_handle_t list, CallId call) {
    ze_event_handle_t event = std::exchange(our_event, nullptr);
    if (event == nullptr) {
        return;
    }
    if (call != 0 && programs_event != nullptr &&
        !FUSELAB_ZE(zeCommandListAppendBarrier, list, programs_event, 0, nullptr)) {
        ledger_.give_up("has an event that could not be signalled behind a timed kernel");
    }
    const std::scoped_lock lock(mutex_);
    const List& timed = lists_[list];
    Events& events = events_[timed.context];
    if (call == 0) {
        events.free.push_back(event);
    } else {
        events.running.push_back({event, call, timed.clock});
    }
}

void Timer::collect() {
    const std::scoped_lock lock(mutex_);
    for (auto& [context, events] : events_) {
        collect(events, true);
    }
}

bool Timer::is_device_memory(ze_command_list_handle_t list, const void* pointer) {
    const std::scoped_lock lock(mutex_);
    ze_memory_allocation_properties_t properties{.stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    return lists_.contains(list) &&
           FUSELAB_ZE(zeMemGetAllocProperties, lists_[list].context, pointer, &properties, nullptr) &&
           properties.type == ZE_MEMORY_TYPE_DEVICE;
}

void Timer::add_pool(ze_context_handle_t context, Events& events) {
    const ze_event_pool_desc_t description{.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                           .flags = ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP |
                                                    ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                           .count = events_in_pool};
    ze_event_pool_handle_t pool = nullptr;
    if (!FUSELAB_ZE(zeEventPoolCreate, context, &description, 0, nullptr, &pool)) {
        return;
    }
    events.pools.push_back(pool);
    for (std::uint32_t index = 0; index < events_in_pool; ++index) {
        const ze_event_desc_t one{
            .stype = ZE_STRUCTURE_TYPE_EVENT_DESC, .index = index, .signal = ZE_EVENT_SCOPE_FLAG_HOST};
        if (ze_event_handle_t event = nullptr; FUSELAB_ZE(zeEventCreate, pool, &one, &event)) {
            events.all.push_back(event);
            events.free.push_back(event);
        }
    }
}

/// Work mostly ends in order, so between launches it is enough to look at the oldest.
void Timer::collect(Events& events, bool past_unfinished) {
    for (auto work = events.running.begin(); work != events.running.end();) {
        ze_kernel_timestamp_result_t stamps{};
        if (FUSELAB_ZE(zeEventQueryKernelTimestamp, work->event, &stamps)) {
            if (const std::uint64_t ticks =
                    (stamps.global.kernelEnd - stamps.global.kernelStart) & work->clock.mask) {
                ledger_.add_time(work->call,
                                 std::llround(static_cast<double>(ticks) * work->clock.nanoseconds_per_tick));
            }
            if (FUSELAB_ZE(zeEventHostReset, work->event)) {
                events.free.push_back(work->event);
            }
            work = events.running.erase(work);
        } else if (past_unfinished) {
            ++work;
        } else {
            break;
        }
    }
}

} // namespace fuselab::bench::level_zero
