// Finds libcupti at run time. Toolkits keep it off the loader's path as often as on it.
#pragma once

#include <cupti.h>

#include <string>

namespace fuselab::bench::cupti {

struct Library {
    decltype(&cuptiActivityRegisterCallbacks) register_callbacks = nullptr;
    decltype(&cuptiActivityEnable) enable = nullptr;
    decltype(&cuptiActivityGetNextRecord) next_record = nullptr;
    decltype(&cuptiActivityGetNumDroppedRecords) dropped_records = nullptr;
    decltype(&cuptiActivityFlushAll) flush_all = nullptr;
    decltype(&cuptiGetTimestamp) timestamp = nullptr;
    decltype(&cuptiGetResultString) result_string = nullptr;
    decltype(&cuptiSubscribe) subscribe = nullptr;
    decltype(&cuptiEnableDomain) enable_domain = nullptr;
    int (*initialize_nvtx)(void* export_table) = nullptr;

    std::string problem; // when it is not empty, nothing above may be called
};

/// Opened on first use, and never closed. $FUSELAB_CUPTI names the file outright.
const Library& library();

} // namespace fuselab::bench::cupti
