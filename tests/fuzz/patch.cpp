#include "bench/arms/build/patch_file.hpp"
#include "tests/fuzz/targets.hpp"

namespace fuselab::fuzz {

void read_patch(std::string_view bytes) {
    insist(!bench::builder::unpack_patch(std::string(bytes)).empty(), "a patch holds a diff");
}

} // namespace fuselab::fuzz
