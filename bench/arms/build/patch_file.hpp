// Unpacks a patch as people pass it round: a plain diff, gzip, or gzip and then base64.
#pragma once

#include <string>

namespace fuselab::bench::builder {

/// The diff within a file's bytes, whose packing is told by its content. Throws Error when the packing is
/// damaged, when it holds no diff, or when it unpacks to more than 256 MiB.
std::string unpack_patch(std::string bytes);

} // namespace fuselab::bench::builder
