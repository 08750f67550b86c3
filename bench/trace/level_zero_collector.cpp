#include "bench/trace/level_zero_collector.hpp"

#include "bench/system/command.hpp"
#include "bench/system/folders.hpp"
#include "bench/system/sandbox.hpp"
#include "bench/trace/level_zero/files.hpp"

#include <algorithm>

namespace fuselab::bench {

LevelZeroCollector::LevelZeroCollector()
    : library_(find_support_file("lib/fuselab/libfuselab_level_zero.so")) {
    // LD_PRELOAD is split at spaces and colons, and has no way to quote them.
    if (library_ && library_->string().find_first_of(" :") != std::string::npos) {
        const std::filesystem::path link = link_folder_.emplace().path() / library_->filename();
        std::filesystem::create_symlink(*library_, link);
        library_ = link;
    }
}

EnvironmentChanges LevelZeroCollector::injected(EnvironmentChanges environment) const {
    if (library_) {
        const std::string others = environment_value("LD_PRELOAD", environment).value_or("");
        environment["LD_PRELOAD"] = (others.empty() ? "" : others + ":") + library_->string();
    }
    if (link_folder_) {
        environment = with_readable(std::move(environment), link_folder_->path());
    }
    environment["FUSELAB_TRACE_FOLDER"] = outbox_.path();
    return outbox_.shown_in(std::move(environment));
}

Trace LevelZeroCollector::read() const {
    Trace trace;
    read_trace_files(outbox_, std::string(level_zero::trace_prefix) + "*", trace,
                     [&](std::istream& file) { trace.read(file); });
    return trace;
}

std::string LevelZeroCollector::why_empty() const {
    if (!library_) {
        return "fuselab was built without the Level Zero headers; install them (libze-dev) and build it "
               "again";
    }
    constexpr std::size_t longest_bytes = 4096;
    std::string obstacle = outbox_.read(level_zero::obstacle_file, longest_bytes).value_or("");
    obstacle.resize(std::min(obstacle.size(), obstacle.find('\n')));
    return obstacle.empty()
               ? "the program launched nothing through Level Zero; SYCL's OpenCL back end is not traced"
               : obstacle;
}

} // namespace fuselab::bench
