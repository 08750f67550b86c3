#include "bench/system/process_memory.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace fuselab::bench {
namespace {

std::filesystem::path folder_of_process(pid_t pid) {
    return std::filesystem::path("/proc") / std::to_string(pid);
}

/// The lines of its status that end in "kB", by their label.
std::map<std::string, std::int64_t> sizes_in_status(pid_t pid) {
    std::map<std::string, std::int64_t> bytes;
    std::ifstream status(folder_of_process(pid) / "status");
    for (std::string line; std::getline(status, line);) {
        std::string label;
        std::int64_t kibibytes = 0;
        if (line.ends_with(" kB") && std::istringstream(line) >> label >> kibibytes) {
            bytes[label] = kibibytes * 1024;
        }
    }
    return bytes;
}

std::vector<pid_t> children_of_process(pid_t pid) {
    std::vector<pid_t> children;
    std::error_code gone;
    for (std::filesystem::directory_iterator thread(folder_of_process(pid) / "task", gone), end;
         thread != end; thread.increment(gone)) {
        std::ifstream list(thread->path() / "children");
        for (pid_t child = 0; list >> child;) {
            children.push_back(child);
        }
    }
    return children;
}

} // namespace

std::optional<ProcessMemory> memory_of_process(pid_t pid) {
    std::map<std::string, std::int64_t> bytes = sizes_in_status(pid);
    if (!bytes.contains("VmRSS:")) {
        return std::nullopt;
    }
    // Some sandboxing kernels give only the resident size.
    ProcessMemory memory{std::max(bytes["VmHWM:"], bytes["VmRSS:"]), bytes["VmRSS:"] - bytes["RssFile:"]};
    for (const pid_t child : children_of_process(pid)) {
        const ProcessMemory more = memory_of_process(child).value_or(ProcessMemory{});
        memory = {memory.peak_bytes + more.peak_bytes, memory.private_bytes + more.private_bytes};
    }
    return memory;
}

} // namespace fuselab::bench
