// Loaded by the CUDA driver into any program (CUDA_INJECTION64_PATH). It writes the trace that
// bench/trace/trace.hpp describes into $FUSELAB_TRACE_FOLDER. Activity records, unlike launch calls, include
// every kernel that a CUDA graph replays; only the calls have the arguments, which $FUSELAB_TRACE_ARGUMENTS
// asks for.
#include "bench/trace/cupti/arguments.hpp"
#include "bench/trace/cupti/cupti_library.hpp"

#include <unistd.h>

#include <chrono>
#include <cinttypes>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string_view>

namespace fuselab::bench::cupti {
namespace {

/// Later versions of the record only add fields at its end.
using KernelRecord = CUpti_ActivityKernel9;
#if CUDA_VERSION >= 13000
static_assert(offsetof(KernelRecord, name) == offsetof(CUpti_ActivityKernel10, name) &&
              offsetof(KernelRecord, start) == offsetof(CUpti_ActivityKernel10, start) &&
              offsetof(KernelRecord, correlationId) == offsetof(CUpti_ActivityKernel10, correlationId));
#endif

/// CUPTI delivers records on a thread of its own.
class TraceFile {
public:
    explicit TraceFile(std::FILE* file) : file_(file) {}

    /// Takes CUPTI's time now, so that records can be dated by the monotonic clock.
    void set_clock(std::uint64_t cupti_ns) {
        const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
        const std::scoped_lock lock(mutex_);
        offset_ns_ = now.count() - static_cast<std::int64_t>(cupti_ns);
    }

    void write(const CUpti_Activity& record) {
        const std::scoped_lock lock(mutex_);
        if (record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ||
            record.kind == CUPTI_ACTIVITY_KIND_KERNEL) {
            write_launch(reinterpret_cast<const KernelRecord&>(record));
        } else if (record.kind == CUPTI_ACTIVITY_KIND_RUNTIME || record.kind == CUPTI_ACTIVITY_KIND_DRIVER) {
            write_call(reinterpret_cast<const CUpti_ActivityAPI&>(record));
        } else if (record.kind == CUPTI_ACTIVITY_KIND_MARKER) {
            write_marker(reinterpret_cast<const CUpti_ActivityMarker2&>(record));
        } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
            write_duration(reinterpret_cast<const CUpti_ActivityMemcpy5&>(record));
        } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
            write_duration(reinterpret_cast<const CUpti_ActivityMemcpyPtoP4&>(record));
        } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMSET) {
            write_duration(reinterpret_cast<const CUpti_ActivityMemset4&>(record));
        }
    }

    /// At once, so that it outlasts a crash of the program.
    void write_arguments(std::uint32_t call, const Arguments& arguments) {
        const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
        const std::scoped_lock lock(mutex_);
        std::string line =
            "given " + std::to_string(call) + " " + std::to_string(now.count()) + " " + arguments.kind;
        for (const std::uint64_t word : arguments.words) {
            line += " " + std::to_string(word);
        }
        std::fprintf(file_, "%s\n", line.c_str());
        flush();
    }

    void write_error(const std::string& text) {
        std::fprintf(file_, "error %s\n", text.c_str());
        flush();
    }

    /// Left out after a failed write, so that a full disk cannot pass for fewer launches.
    void write_end() {
        flush();
        if (std::ferror(file_) == 0) {
            std::fputs("end\n", file_);
            flush();
        }
    }

    void flush() { std::fflush(file_); }
    [[nodiscard]] bool inherited_by_fork() const { return getpid() != owner_; }

private:
    [[nodiscard]] std::int64_t monotonic(std::uint64_t cupti_ns) const {
        return static_cast<std::int64_t>(cupti_ns) + offset_ns_;
    }

    void write_launch(const KernelRecord& kernel) {
        const char* name = kernel.name != nullptr ? kernel.name : "unnamed";
        auto known = kernel_ids_.find(std::string_view(name));
        if (known == kernel_ids_.end()) {
            known = kernel_ids_.emplace(name, kernel_ids_.size()).first;
            std::fprintf(file_, "kernel %zu %s\n", known->second, name);
        }
        std::fprintf(file_, "launch %zu %u %" PRId64, known->second, kernel.correlationId,
                     monotonic(kernel.start));
        if (kernel.end > kernel.start) { // both are 0 when the device could not tell
            std::fprintf(file_, " %" PRId64 " %u", monotonic(kernel.end), kernel.deviceId);
        }
        std::fputc('\n', file_);
    }

    template <class Record>
    void write_duration(const Record& work) {
        std::fprintf(file_, "took %u %" PRIu64 "\n", work.correlationId, work.end - work.start);
    }

    void write_call(const CUpti_ActivityAPI& call) {
        if (call.start != 0 && call.correlationId != 0) { // 0 stands for unknown
            std::fprintf(file_, "call %u %" PRId64 "\n", call.correlationId, monotonic(call.start));
        }
    }

    void write_marker(const CUpti_ActivityMarker2& marker) {
        if ((marker.flags & CUPTI_ACTIVITY_FLAG_MARKER_START) != 0) {
            const std::string_view name = marker.name != nullptr ? marker.name : "";
            const std::string first_line(name.substr(0, name.find('\n')));
            std::fprintf(file_, "open %u %" PRId64 " %s\n", marker.id, monotonic(marker.timestamp),
                         first_line.c_str());
        } else if ((marker.flags & CUPTI_ACTIVITY_FLAG_MARKER_END) != 0) {
            std::fprintf(file_, "close %u %" PRId64 "\n", marker.id, monotonic(marker.timestamp));
        }
    }

    std::FILE* file_;
    pid_t owner_ = getpid();
    std::mutex mutex_;
    std::int64_t offset_ns_ = 0;
    std::map<std::string, std::size_t, std::less<>> kernel_ids_;
};

TraceFile* trace = nullptr; // never destroyed: records come until the process is gone

bool succeeded(CUptiResult result, const char* action) {
    if (result != CUPTI_SUCCESS) {
        const char* reason = "an unknown error";
        library().result_string(result, &reason);
        trace->write_error(std::string("CUPTI could not ") + action + ": " + reason);
    }
    return result == CUPTI_SUCCESS;
}

void report_dropped_records(CUcontext context, std::uint32_t stream) {
    std::size_t dropped = 0;
    if (library().dropped_records(context, stream, &dropped) == CUPTI_SUCCESS && dropped > 0) {
        trace->write_error("CUPTI dropped " + std::to_string(dropped) + " records");
    }
}

void CUPTIAPI give_buffer(std::uint8_t** buffer, std::size_t* bytes, std::size_t* most_records) {
    constexpr std::size_t buffer_bytes = 8U << 20U;
    *buffer = static_cast<std::uint8_t*>(std::calloc(buffer_bytes, 1));
    *bytes = *buffer != nullptr ? buffer_bytes : 0;
    *most_records = 0; // as many as fit
}

void CUPTIAPI take_buffer(CUcontext context, std::uint32_t stream, std::uint8_t* buffer,
                          std::size_t /*bytes*/, std::size_t used_bytes) {
    CUpti_Activity* record = nullptr;
    while (used_bytes > 0 && library().next_record(buffer, used_bytes, &record) == CUPTI_SUCCESS) {
        trace->write(*record);
    }
    std::free(buffer);
    report_dropped_records(context, stream);
    trace->flush(); // else a forked child would write the same lines again
}

void CUPTIAPI see_call(void* /*user*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId /*id*/,
                       const void* data) {
    const auto& call = *static_cast<const CUpti_CallbackData*>(data);
    if (call.callbackSite == CUPTI_API_EXIT && !trace->inherited_by_fork()) { // by now its kernel is loaded
        if (const std::optional<Arguments> arguments = arguments_of(call)) {
            trace->write_arguments(call.correlationId, *arguments);
        }
    }
}

void watch_arguments(const Library& cupti) {
    CUpti_SubscriberHandle subscriber = nullptr;
    if (succeeded(cupti.subscribe(&subscriber, see_call, nullptr), "watch calls")) {
        succeeded(cupti.enable_domain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API), "watch the driver");
    }
    for (const CUpti_ActivityKind kind :
         {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET}) {
        succeeded(cupti.enable(kind), "trace copies");
    }
}

void finish() {
    if (!trace->inherited_by_fork() &&
        succeeded(library().flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED), "flush")) {
        trace->write_end();
    }
}

void start(const char* folder) {
    std::string path = std::string(folder) + "/cupti-XXXXXX";
    std::FILE* file = fdopen(mkstemp(path.data()), "w");
    if (file == nullptr) {
        std::perror(("fuselab: cannot write a trace in " + std::string(folder)).c_str());
        return;
    }
    trace = new TraceFile(file);
    const Library& cupti = library();
    if (!cupti.problem.empty()) {
        trace->write_error(cupti.problem);
        return;
    }
    std::uint64_t now_ns = 0;
    if (succeeded(cupti.register_callbacks(give_buffer, take_buffer), "start") &&
        succeeded(cupti.enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL), "trace kernels") &&
        succeeded(cupti.enable(CUPTI_ACTIVITY_KIND_MARKER), "trace NVTX ranges") &&
        succeeded(cupti.timestamp(&now_ns), "read its clock")) {
        trace->set_clock(now_ns);
        // Without these two, launches are dated by the device's clock, which is nearly as good.
        cupti.enable(CUPTI_ACTIVITY_KIND_RUNTIME);
        cupti.enable(CUPTI_ACTIVITY_KIND_DRIVER);
        if (std::getenv("FUSELAB_TRACE_ARGUMENTS") != nullptr) {
            watch_arguments(cupti);
        }
        std::atexit(finish);
    }
}

} // namespace
} // namespace fuselab::bench::cupti

// NOLINTBEGIN(readability-identifier-naming): the driver and NVTX look these names up
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
    using namespace fuselab::bench::cupti;
    if (const char* folder = std::getenv("FUSELAB_TRACE_FOLDER"); folder != nullptr && trace == nullptr) {
        start(folder);
    }
    return 1; // the program runs on, traced or not
}

extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(void* export_table) {
    const fuselab::bench::cupti::Library& cupti = fuselab::bench::cupti::library();
    return cupti.problem.empty() ? cupti.initialize_nvtx(export_table) : 0;
}
// NOLINTEND(readability-identifier-naming)

/// For `fuselab doctor`. Empty when CUPTI can be opened.
extern "C" [[gnu::visibility("default")]] const char* fuselab_cupti_problem() {
    return fuselab::bench::cupti::library().problem.c_str();
}
