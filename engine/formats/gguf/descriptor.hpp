// Owns a file descriptor.
#pragma once

#include <unistd.h>

namespace fuselab::engine {

class Descriptor {
public:
    /// Takes the result of open(), which may be a failure.
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;

    ~Descriptor() {
        if (is_open()) {
            ::close(number_);
        }
    }

    [[nodiscard]] bool is_open() const { return number_ >= 0; }
    [[nodiscard]] int number() const { return number_; }

private:
    int number_;
};

} // namespace fuselab::engine
