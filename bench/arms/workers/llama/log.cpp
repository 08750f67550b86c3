#include "bench/arms/workers/llama/log.hpp"

#include <llama.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <utility>

namespace fuselab::bench::llama {
namespace {

/// Reads "load_tensors:   CUDA0 model buffer size =  4155.99 MiB", and the same for KV and compute buffers.
std::optional<Buffer> buffer_of(const std::string& line) {
    const std::string marker = " buffer size = ";
    const std::size_t end = line.find(marker);
    if (end == std::string::npos) {
        return std::nullopt;
    }
    std::istringstream words(line.substr(0, end));
    std::string function;
    std::string type;
    std::string purpose;
    words >> function >> type >> purpose;
    const double mebibytes = std::strtod(line.c_str() + end + marker.size(), nullptr);
    return Buffer{type, purpose == "model", static_cast<std::int64_t>(mebibytes * 1024 * 1024)};
}

bool tells_of_no_memory(const std::string& line) {
    constexpr std::array phrases{
        "out of memory",     "failed to allocate",   "unable to allocate", "insufficient memory",
        "OutOfDeviceMemory", "OUT_OF_DEVICE_MEMORY", "bad_alloc"};
    return std::ranges::any_of(phrases,
                               [&](const char* phrase) { return line.find(phrase) != std::string::npos; });
}

} // namespace

Log::Log(bool verbose) : verbose_(verbose) {
    llama_log_set(
        [](ggml_log_level level, const char* text, void* self) {
            auto& log = *static_cast<Log*>(self);
            if (log.verbose_ || level == GGML_LOG_LEVEL_WARN || level == GGML_LOG_LEVEL_ERROR) {
                std::fputs(text, stderr);
            }
            if (level != GGML_LOG_LEVEL_DEBUG) {
                log.note(level == GGML_LOG_LEVEL_ERROR, text);
            }
        },
        this);
}

Log::~Log() {
    llama_log_set(nullptr, nullptr);
}

void Log::note(bool is_error, const std::string& line) {
    const std::scoped_lock lock(mutex_);
    if (is_error) {
        ran_out_of_memory_ = ran_out_of_memory_ || tells_of_no_memory(line);
        if (first_error_.empty()) {
            first_error_ = line.substr(0, line.find('\n'));
        }
    } else if (std::optional<Buffer> buffer = buffer_of(line)) {
        buffers_.push_back(std::move(*buffer));
    }
}

std::vector<Buffer> Log::buffers() const {
    const std::scoped_lock lock(mutex_);
    return buffers_;
}

Error Log::failure(const std::string& action, ErrorKind kind) {
    const std::scoped_lock lock(mutex_);
    const std::string reason = std::exchange(first_error_, {});
    return {std::exchange(ran_out_of_memory_, false) ? ErrorKind::out_of_memory : kind,
            "llama.cpp could not " + action + (reason.empty() ? "" : ": " + reason)};
}

} // namespace fuselab::bench::llama
