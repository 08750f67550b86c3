#include "engine/base/error.hpp"

namespace fuselab {

Error::Error(ErrorKind kind, const std::string& cause, const std::string& remedy)
    : std::runtime_error(remedy.empty() ? cause : cause + "; " + remedy), kind_(kind) {}

Error Error::within(const std::string& context) const {
    return {kind_, context + ": " + what()};
}

} // namespace fuselab
