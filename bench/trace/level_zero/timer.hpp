// Times the work on immediate lists. Each launch is made to signal a timestamp event of ours, and a barrier
// behind it then signals the event that the program had asked for.
#pragma once

#include "bench/trace/level_zero/ledger.hpp"

#include <ze_api.h>

#include <deque>
#include <map>

namespace fuselab::bench::level_zero {

/// For any number of threads. Its handles are the loader's, as the tracing layer shows them.
class Timer {
public:
    Timer(void* loader, Ledger& ledger) : loader_(loader), ledger_(ledger) {}

    void add_list(ze_command_list_handle_t list, ze_context_handle_t context, ze_device_handle_t device);
    void remove_list(ze_command_list_handle_t list);
    /// Before it is destroyed.
    void remove_context(ze_context_handle_t context);

    /// Right before an append, it may change `signal`. Right after it, with the ledger's number for the work,
    /// or 0 if it was refused.
    void before(ze_command_list_handle_t list, ze_event_handle_t& signal);
    void after(ze_command_list_handle_t list, CallId call);

    /// Reports the work that has ended. Never at exit, when the driver may be gone.
    void collect();

    [[nodiscard]] bool is_device_memory(ze_command_list_handle_t list, const void* pointer);

private:
    struct Clock {
        double nanoseconds_per_tick = 0;
        std::uint64_t mask = 0; // of the bits that count, before the ticks wrap
    };

    struct List {
        ze_context_handle_t context = nullptr;
        Clock clock;
    };

    struct Running {
        ze_event_handle_t event = nullptr;
        CallId call = 0;
        Clock clock;
    };

    struct Events {
        std::vector<ze_event_pool_handle_t> pools;
        std::vector<ze_event_handle_t> all;
        std::vector<ze_event_handle_t> free;
        std::deque<Running> running;
    };

    void add_pool(ze_context_handle_t context, Events& events);
    void collect(Events& events, bool past_unfinished);

    void* loader_;
    Ledger& ledger_;
    std::mutex mutex_;
    std::map<ze_command_list_handle_t, List> lists_;
    std::map<ze_context_handle_t, Events> events_;
};

} // namespace fuselab::bench::level_zero
