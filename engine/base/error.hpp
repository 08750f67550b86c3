// The one exception type of the engine and the lab. It carries the cause and, where one is known, what to do.
#pragma once

#include <stdexcept>
#include <string>

namespace fuselab {

enum class ErrorKind {
    bad_input,     // a flag, a file or an argument is wrong
    unsupported,   // well formed, but it needs something that this program or machine lacks
    out_of_memory, // on the host or on a device
    system,        // the operating system, a driver or another program failed
    internal,      // a broken invariant: a bug in fuselab
};

/// `what()` is one line: "cause" or "cause; remedy". Both start in lower case and have no full stop.
class Error : public std::runtime_error {
public:
    Error(ErrorKind kind, const std::string& cause, const std::string& remedy = {});

    [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }

    /// The same error with "context: " before its cause, such as the file that was being read.
    [[nodiscard]] Error within(const std::string& context) const;

private:
    ErrorKind kind_;
};

} // namespace fuselab
