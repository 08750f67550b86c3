#include "tests/fuzz/targets.hpp"

#include "engine/base/error.hpp"

namespace fuselab::fuzz {

bool Target::accepts(std::string_view bytes) const {
    try {
        read(bytes);
        return true;
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::bad_input && error.kind() != ErrorKind::unsupported) {
            throw;
        }
        return false;
    }
}

void insist(bool holds, const char* claim) {
    if (!holds) {
        throw std::logic_error(std::string("it is not true that ") + claim);
    }
}

} // namespace fuselab::fuzz
