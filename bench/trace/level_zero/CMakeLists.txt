# What the library and the lab agree on: files.hpp.
add_library(fuselab_level_zero_files INTERFACE)
add_library(fuselab::level_zero_files ALIAS fuselab_level_zero_files)

# Only the headers are needed here. The loader is opened at run time, in the traced program.
find_path(FUSELAB_LEVEL_ZERO_INCLUDE ze_api.h PATH_SUFFIXES level_zero)
if(NOT FUSELAB_LEVEL_ZERO_INCLUDE)
    message(STATUS "No Level Zero headers found: launches on Intel GPUs will not be counted")
    return()
endif()

add_library(fuselab_level_zero MODULE callbacks.cpp extensions.cpp injection.cpp ledger.cpp timer.cpp trace_file.cpp)
fuselab_configure(fuselab_level_zero)
target_include_directories(fuselab_level_zero SYSTEM PRIVATE ${FUSELAB_LEVEL_ZERO_INCLUDE})
target_link_libraries(fuselab_level_zero PRIVATE fuselab::loader_check)
# It is preloaded into programs that bring another C++ runtime, so it must neither load one nor offer its own.
file(CONFIGURE OUTPUT nothing.map CONTENT "{ local: *; };\n")
target_link_options(fuselab_level_zero PRIVATE -static-libstdc++ -static-libgcc
                    LINKER:--version-script,${CMAKE_CURRENT_BINARY_DIR}/nothing.map)
add_dependencies(fuselab_trace fuselab_level_zero)
install(TARGETS fuselab_level_zero LIBRARY DESTINATION lib/fuselab)
