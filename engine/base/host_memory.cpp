#include "engine/base/host_memory.hpp"

#include <fstream>
#include <string>

namespace fuselab {

std::optional<std::size_t> available_host_bytes() {
    std::ifstream file("/proc/meminfo");
    for (std::string word; file >> word;) {
        if (std::size_t kibibytes = 0; word == "MemAvailable:" && file >> kibibytes) {
            return kibibytes * 1024;
        }
    }
    return std::nullopt;
}

} // namespace fuselab
