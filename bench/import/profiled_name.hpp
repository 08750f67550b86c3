// The function's name within the signature that a profiler prints.
#pragma once

#include <string>
#include <string_view>

namespace fuselab::bench::imported {

/// "cutlass::Kernel2" of "void cutlass::Kernel2<sgemm>(Params)". The signature may be cut short at any point.
std::string function_name(std::string_view signature);

} // namespace fuselab::bench::imported
