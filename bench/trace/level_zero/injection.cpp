// Preloaded into any program (LD_PRELOAD). Before main it starts the Level Zero loader with its tracing
// layer, and writes what is launched into $FUSELAB_TRACE_FOLDER. Interposing symbols would not do: SYCL's
// adapter reaches the loader through tables of function pointers.
#include "bench/trace/level_zero/files.hpp"
#include "bench/trace/level_zero/tracer.hpp"
#include "engine/base/level_zero_loader.hpp"

#include <link.h>

#include <cstdio>
#include <cstdlib>

namespace fuselab::bench::level_zero {
namespace {

Ledger* the_ledger = nullptr;
Timer* the_timer = nullptr;
int loaders_watched = 0;

int loaders_in_process() {
    int count = 0;
    const auto visit = [](dl_phdr_info* library, std::size_t /*size*/, void* total) {
        *static_cast<int*>(total) += static_cast<int>(
            std::string_view(library->dlpi_name).find("libze_loader.so") != std::string::npos);
        return 0;
    };
    dl_iterate_phdr(visit, &count);
    return count;
}

bool start_tracer(void* loader) {
    const auto create = loader_function<decltype(zelTracerCreate)>(loader, "zelTracerCreate");
    const auto enable = loader_function<decltype(zelTracerSetEnabled)>(loader, "zelTracerSetEnabled");
    const zel_tracer_desc_t description{.stype = ZEL_STRUCTURE_TYPE_TRACER_EXP_DESC, .pUserData = the_ledger};
    zel_tracer_handle_t tracer = nullptr;
    return create != nullptr && enable != nullptr && create(&description, &tracer) == ZE_RESULT_SUCCESS &&
           register_callbacks(loader, tracer) && enable(tracer, 1) == ZE_RESULT_SUCCESS;
}

/// What stands in the way, or empty.
std::string start_tracing() {
    setenv("ZE_ENABLE_TRACING_LAYER", "1", 1); // without it a tracer is accepted, and sees nothing
    void* loader = open_level_zero_loader();   // the program's own search then comes to the same library
    if (loader == nullptr) {
        return "there is no Level Zero loader (libze_loader.so.1) in ZEL_LIBRARY_PATH or, if that is unset, "
               "on the library path";
    }
    loaders_watched = 1;
    the_timer = new Timer(loader, *the_ledger);
    const auto initialise = loader_function<decltype(zeInit)>(loader, "zeInit");
    if (initialise == nullptr || initialise(ZE_INIT_FLAG_GPU_ONLY) != ZE_RESULT_SUCCESS) {
        return "Level Zero did not start: it has no GPU driver, or no tracing layer "
               "(libze_tracing_layer.so.1)";
    }
    if (!start_tracer(loader)) {
        return "Level Zero's tracing layer (libze_tracing_layer.so.1) did not start";
    }
    const std::string unfit = why_unfit_for_sycl(loader); // other programs are still counted
    return unfit.empty() ? "" : "the program launched nothing through Level Zero; " + unfit;
}

[[gnu::constructor]] void start() {
    const char* folder = std::getenv("FUSELAB_TRACE_FOLDER");
    if (folder == nullptr) {
        return;
    }
    the_ledger = new Ledger(folder, std::getenv("FUSELAB_TRACE_ARGUMENTS") != nullptr);
    if (const std::string obstacle = start_tracing(); !obstacle.empty()) { // the program runs on regardless
        if (std::FILE* file = std::fopen((std::string(folder) + "/" + obstacle_file).c_str(), "a")) {
            std::fprintf(file, "%s\n", obstacle.c_str());
            std::fclose(file);
        }
    }
}

[[gnu::destructor]] void finish() {
    if (the_ledger == nullptr) {
        return;
    }
    if (loaders_in_process() > loaders_watched) {
        the_ledger->give_up("opened a Level Zero loader of its own; put its folder in LD_LIBRARY_PATH");
    }
    the_ledger->finish();
}

} // namespace

Ledger& ledger() {
    return *the_ledger;
}

Timer& timer() {
    return *the_timer;
}

} // namespace fuselab::bench::level_zero
