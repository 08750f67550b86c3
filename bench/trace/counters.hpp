// Which ways of counting launches are installed on this machine, for `fuselab doctor`.
#pragma once

#include <string>
#include <vector>

namespace fuselab::bench {

struct CounterStatus {
    std::string name;
    std::string back_end; // whose launches it counts, as in Vendor::back_end
    std::string problem;  // "cause; remedy", or empty
};

std::vector<CounterStatus> counter_statuses();

} // namespace fuselab::bench
