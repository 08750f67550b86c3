// Which Level Zero loader a program gets, and whether SYCL can use it. It is all in this header, since the
// library that is preloaded into other programs links nothing of fuselab.
#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <string>

namespace fuselab {

/// The one in $ZEL_LIBRARY_PATH, as Intel's runtimes choose, or else the one on the library path. When it is
/// null, dlerror says why.
inline void* open_level_zero_loader() {
    const char* folder = std::getenv("ZEL_LIBRARY_PATH");
    const std::string prefix = folder != nullptr && *folder != '\0' ? std::string(folder) + "/" : "";
    return dlopen((prefix + "libze_loader.so.1").c_str(), RTLD_LAZY);
}

/// "cause; remedy", or empty. SYCL's adapters call this function to list devices, and crash without it.
inline std::string why_unfit_for_sycl(void* loader) {
    return dlsym(loader, "zeDeviceGetRootDevice") != nullptr
               ? ""
               : "the Level Zero loader is too old for SYCL, as it lacks zeDeviceGetRootDevice; put a newer "
                 "one on LD_LIBRARY_PATH";
}

} // namespace fuselab
