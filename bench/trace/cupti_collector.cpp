#include "bench/trace/cupti_collector.hpp"

#include "bench/system/folders.hpp"

namespace fuselab::bench {

CuptiCollector::CuptiCollector() : library_(find_support_file("lib/fuselab/libfuselab_cupti.so")) {}

EnvironmentChanges CuptiCollector::injected(EnvironmentChanges environment) const {
    if (library_) {
        environment["CUDA_INJECTION64_PATH"] = *library_;
        environment["NVTX_INJECTION64_PATH"] = *library_;
    }
    environment["FUSELAB_TRACE_FOLDER"] = outbox_.path();
    return outbox_.shown_in(std::move(environment));
}

Trace CuptiCollector::read() const {
    Trace trace;
    read_trace_files(outbox_, "*", trace, [&](std::istream& file) { trace.read(file); });
    return trace;
}

std::string CuptiCollector::why_empty() const {
    if (!outbox_.names().empty()) {
        return "CUPTI saw no kernel launch";
    }
    return library_ ? "the program did not use CUDA"
                    : "fuselab was built without CUPTI, which counts CUDA launches";
}

} // namespace fuselab::bench
