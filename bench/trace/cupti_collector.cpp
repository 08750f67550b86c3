#include "bench/trace/cupti_collector.hpp"

#include "bench/system/support_files.hpp"

#include <fstream>

namespace fuselab::bench {

CuptiCollector::CuptiCollector() : library_(find_support_file("lib/fuselab/libfuselab_cupti.so")) {}

EnvironmentChanges CuptiCollector::injected(EnvironmentChanges environment) const {
    if (library_) {
        environment["CUDA_INJECTION64_PATH"] = *library_;
        environment["NVTX_INJECTION64_PATH"] = *library_;
    }
    environment["FUSELAB_TRACE_FOLDER"] = folder_.path();
    return environment;
}

Trace CuptiCollector::read() const {
    Trace trace;
    for (const std::filesystem::directory_entry& entry :
         std::filesystem::directory_iterator(folder_.path())) {
        std::ifstream file(entry.path());
        trace.read(file);
    }
    return trace;
}

std::string CuptiCollector::why_empty() const {
    if (!std::filesystem::is_empty(folder_.path())) {
        return "CUPTI saw no kernel launch";
    }
    return library_ ? "the program did not use CUDA"
                    : "fuselab was built without CUPTI, which counts CUDA launches";
}

} // namespace fuselab::bench
