#include "bench/measure/devices/vendor.hpp"

namespace fuselab::bench {

std::vector<Vendor> find_vendors() {
    return {
        find_nvidia(),
        find_intel(),
        find_amd(),
    };
}

} // namespace fuselab::bench
