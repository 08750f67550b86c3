// What /proc says of the processes that a driver lists.
#pragma once

#include <string>

namespace fuselab::bench {

/// "Xorg (1412)", or "process 1412" when this process cannot see it.
std::string describe_process(int pid);

/// Whether this process started it, however indirectly.
bool is_own_process(int pid);

} // namespace fuselab::bench
