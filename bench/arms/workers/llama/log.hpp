// Listens to llama.cpp's log, the only place where it says what it allocated and why something failed.
#pragma once

#include "engine/base/error.hpp"

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

namespace fuselab::bench::llama {

struct Buffer {
    std::string type; // "CUDA0", "CPU_Mapped", "Meta(CUDA0,CUDA1)"
    bool holds_weights = false;
    std::int64_t bytes = 0;
};

/// Passes warnings and errors on to standard error, and with `verbose` everything. One may exist at a time.
class Log {
public:
    explicit Log(bool verbose);
    ~Log();
    Log(const Log&) = delete;
    Log& operator=(const Log&) = delete;

    [[nodiscard]] std::vector<Buffer> buffers() const;

    /// The error for a failed `action`, from what was logged since the last one. Its kind is `out_of_memory`
    /// where the log says so, else `kind`.
    [[nodiscard]] Error failure(const std::string& action, ErrorKind kind);

private:
    void note(bool is_error, const std::string& line);

    bool verbose_;
    mutable std::mutex mutex_; // back ends log from their own threads
    std::vector<Buffer> buffers_;
    std::string first_error_;
    bool ran_out_of_memory_ = false;
};

} // namespace fuselab::bench::llama
