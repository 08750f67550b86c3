// What to ask Slurm for, so that both arms of some cells fit on one node.
#pragma once

#include "bench/core/run.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace fuselab::bench {

struct Partition {
    int processors = 1; // of its smallest node
    bool has_gpus = false;
};

/// Reads `sinfo --format='%c %G'`, which has a line for each kind of node.
Partition parse_partition(std::string_view listing);

/// Arguments for sbatch. Devices are numbered within the job's own, so CUDA2 needs three.
std::vector<std::string> slurm_needs(const Run& subrun, const Partition& partition);

/// Throws when an arm would overwrite a variable by which Slurm hands out GPUs.
void require_slurms_devices(const Run& run);

} // namespace fuselab::bench
