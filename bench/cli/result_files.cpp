#include "bench/cli/result_files.hpp"

#include "bench/system/files.hpp"
#include "engine/base/error.hpp"

namespace fuselab::bench {

std::vector<ImportedFile> read_result_files(std::span<const std::string> names) {
    std::vector<ImportedFile> files;
    for (const std::string& name : names) {
        const std::string bytes = read_file(name == "-" ? "/dev/stdin" : name);
        try {
            files.push_back({name, imported::read_results(bytes)});
        } catch (const Error& error) {
            throw error.within(name);
        }
    }
    return files;
}

} // namespace fuselab::bench
