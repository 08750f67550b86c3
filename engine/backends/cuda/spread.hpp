// Two mat-vecs share a multiprocessor, so that the second fetches while the first computes. But the card may
// then put two blocks of one launch there, which take twice as long as the rest and hold up all that follows.
// So launches take turns: one asks for over half of the shared memory, and the next for over half of the
// registers.
#pragma once

#include "engine/backends/cuda/kernels/lowering.hpp"

namespace fuselab::engine::cuda {

/// Sees the launches of one queue, in order.
class Spreader {
public:
    /// Leaves alone a launch with no `filling_threads` or too many blocks, and one whose last blocks would
    /// start late while the next launch waits for them.
    void spread(Launch& launch, const Card& card);

private:
    bool last_took_shared_memory_ = false;
    int taken_multiprocessors_ = 0; // by the last launch
};

} // namespace fuselab::engine::cuda
