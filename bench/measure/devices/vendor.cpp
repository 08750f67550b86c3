#include "bench/measure/devices/vendor.hpp"

#include "bench/system/capture.hpp"
#include "bench/system/folders.hpp"
#include "engine/base/error.hpp"
#include "engine/base/strings.hpp"

#include <fmt/core.h>

namespace fuselab::bench {

std::vector<Vendor> find_vendors() {
    return {
        find_nvidia(),
        find_intel(),
        find_amd(),
    };
}

std::string ask_for_order(std::string_view program, std::string_view runtime,
                          const EnvironmentChanges& environment) {
    constexpr double limit_seconds = 120;
    const Command command{{support_file(fmt::format("lib/fuselab/{}", program))}, environment};
    const Captured answer = capture(command, {.deadline = deadline_in(limit_seconds)});
    if (!answer.exit.succeeded()) {
        throw Error(ErrorKind::system, fmt::format("{} does not list its devices: {}", runtime,
                                                   answer.errors.empty() ? "it " + answer.exit.describe()
                                                                         : last_lines(answer.errors, 1)));
    }
    return answer.output;
}

} // namespace fuselab::bench
