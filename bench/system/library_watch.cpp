#include "bench/system/library_watch.hpp"

#include "bench/system/interrupt.hpp"

#include <climits>
#include <sstream>

namespace fuselab::bench {

EnvironmentChanges LibraryWatch::added_to(EnvironmentChanges environment) const {
    environment["LD_DEBUG"] = "files";
    environment["LD_DEBUG_OUTPUT"] = (reports_.path() / "loader").string(); // each process adds its id
    return reports_.shown_in(std::move(environment));
}

std::set<std::filesystem::path> LibraryWatch::loaded() const {
    constexpr std::string_view marker = "calling init: ";
    constexpr std::size_t longest_report_bytes = 16U << 20U;
    constexpr std::size_t most_libraries = 4096;
    std::set<std::filesystem::path> libraries;
    for (const std::filesystem::path& report : reports_.names()) {
        throw_if_interrupted();
        std::istringstream lines(reports_.read(report, longest_report_bytes).value_or(""));
        for (std::string line; libraries.size() < most_libraries && std::getline(lines, line);) {
            if (const std::size_t place = line.find(marker);
                place != std::string::npos && line.size() < PATH_MAX) {
                libraries.insert(line.substr(place + marker.size()));
            }
        }
    }
    libraries.erase(std::filesystem::path());
    return libraries;
}

} // namespace fuselab::bench
