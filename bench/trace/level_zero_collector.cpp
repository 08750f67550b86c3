#include "bench/trace/level_zero_collector.hpp"

#include "bench/system/command.hpp"
#include "bench/system/support_files.hpp"
#include "bench/trace/level_zero/files.hpp"

#include <fstream>

namespace fuselab::bench {

LevelZeroCollector::LevelZeroCollector()
    : library_(find_support_file("lib/fuselab/libfuselab_level_zero.so")) {
    // LD_PRELOAD is split at spaces and colons, and has no way to quote them.
    if (library_ && library_->string().find_first_of(" :") != std::string::npos) {
        const std::filesystem::path link = folder_.path() / library_->filename();
        std::filesystem::create_symlink(*library_, link);
        library_ = link;
    }
}

EnvironmentChanges LevelZeroCollector::injected(EnvironmentChanges environment) const {
    if (library_) {
        const std::string others = environment_value("LD_PRELOAD", environment).value_or("");
        environment["LD_PRELOAD"] = (others.empty() ? "" : others + ":") + library_->string();
    }
    environment["FUSELAB_TRACE_FOLDER"] = folder_.path();
    return environment;
}

Trace LevelZeroCollector::read() const {
    Trace trace;
    for (const std::filesystem::directory_entry& entry :
         std::filesystem::directory_iterator(folder_.path())) {
        if (entry.path().filename().string().starts_with(level_zero::trace_prefix)) {
            std::ifstream file(entry.path());
            trace.read(file);
        }
    }
    return trace;
}

std::string LevelZeroCollector::why_empty() const {
    if (!library_) {
        return "fuselab was built without the Level Zero headers; install them (libze-dev) and build it "
               "again";
    }
    std::string obstacle;
    std::getline(std::ifstream(folder_.path() / level_zero::obstacle_file), obstacle);
    return obstacle.empty()
               ? "the program launched nothing through Level Zero; SYCL's OpenCL back end is not traced"
               : obstacle;
}

} // namespace fuselab::bench
