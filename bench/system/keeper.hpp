// Every program runs under a keeper: a small fork of the lab that holds one end of a pipe, the lifeline. When
// the program ends, or the lifeline closes because the lab let go or was killed, the keeper kills all that
// descends from the program, daemons too, and then reports. Only process.cpp uses this.
#pragma once

#include "bench/system/command.hpp"
#include "bench/system/descriptor.hpp"

#include <sys/types.h>

namespace fuselab::bench {

/// The one message on `Keeper::reports` after the start.
struct EndReport {
    int wait_status = 0;
    double seconds = 0;
    long peak_kibibytes = 0;
};

struct Keeper {
    pid_t pid = -1;
    pid_t program = -1;
    Descriptor lifeline;
    Descriptor reports;
};

struct StandardStreams {
    int input = -1;
    int output = -1;
    int errors = -1;
};

/// Returns once the program runs. Throws when it cannot be started.
Keeper start_kept(const Command& command, const StandardStreams& streams);

} // namespace fuselab::bench
