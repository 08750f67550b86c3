// A profile through to its cells. Keys that run a script or read a file are left out: a fuzzer must not.
#include "bench/config/profile.hpp"

#include "bench/arms/arm_request.hpp"
#include "bench/config/matrix.hpp"
#include "bench/measure/schedule/timing_options.hpp"
#include "bench/trace/options.hpp"
#include "tests/fuzz/targets.hpp"

namespace fuselab::fuzz {

void read_profile(std::string_view bytes) {
    bench::ArmRequest arms;
    bench::Matrix matrix;
    bench::TimingOptions timing;
    bench::CensusOptions census;
    bench::Options options = arm_options(arms);
    add_group(options, "Cells", matrix_options(matrix));
    add_group(options, "Timing", timing_options(timing));
    add_group(options, "Launch counts", census_options(census));

    apply_all(parse_profile(bytes, "fuzz.toml", options), {});
    with_default_arms(arms);
    cells_of(matrix, std::array<bench::Both<std::size_t>, 1>{});
}

} // namespace fuselab::fuzz
