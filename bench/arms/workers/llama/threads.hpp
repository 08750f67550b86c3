// llama.cpp's CPU threads. They spin for up to 200 ms after their last work, which would take processor time
// from the other arm, so they are put to rest after each request and woken before the next one's clock
// starts.
#pragma once

#include <llama.h>

#include <memory>

namespace fuselab::bench::llama {

class Threads {
public:
    /// A count of 0 means one for each physical core that the process may use. The back ends must be started.
    explicit Threads(int count);

    [[nodiscard]] int count() const { return count_; }
    [[nodiscard]] ggml_threadpool* pool() const { return pool_.get(); }

    void wake() const;
    void rest() const;

private:
    int count_;
    std::unique_ptr<ggml_threadpool, void (*)(ggml_threadpool*)> pool_;
};

} // namespace fuselab::bench::llama
