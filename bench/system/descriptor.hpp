// An open file descriptor that closes itself, and the error for a failed system call.
#pragma once

#include "engine/base/error.hpp"

#include <string>
#include <string_view>
#include <utility>

namespace fuselab::bench {

class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    Descriptor& operator=(Descriptor&& other) noexcept;
    ~Descriptor() { close(); }

    [[nodiscard]] int get() const { return number_; }
    explicit operator bool() const { return number_ >= 0; }
    void close();

    /// False, with errno set, when not all could be written.
    [[nodiscard]] bool write_all(std::string_view bytes) const;

private:
    int number_ = -1;
};

struct Pipe {
    Descriptor reader;
    Descriptor writer;
};

/// Both ends close on exec.
Pipe make_pipe();

/// "<attempt>: <what errno says>".
Error errno_error(const std::string& attempt, ErrorKind kind = ErrorKind::system);

/// To standard output, as it is. Throws when it cannot be written, as on a full disk.
void write_output(std::string_view text);

} // namespace fuselab::bench
