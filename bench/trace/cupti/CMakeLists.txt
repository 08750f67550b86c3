# Only CUPTI's headers are needed here. The library is opened at run time, on whichever machine that is.
find_path(FUSELAB_CUPTI_INCLUDE cupti.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI/include)
if(NOT FUSELAB_CUPTI_INCLUDE)
    message(WARNING "The CUDA toolkit has no cupti.h: CUDA launches will not be counted")
    return()
endif()

add_library(fuselab_cupti MODULE arguments.cpp cupti_library.cpp injection.cpp)
fuselab_configure(fuselab_cupti)
target_include_directories(fuselab_cupti SYSTEM PRIVATE ${FUSELAB_CUPTI_INCLUDE} ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(fuselab_cupti PRIVATE FUSELAB_CUDA_ROOT="${CUDAToolkit_LIBRARY_ROOT}")
target_link_libraries(fuselab_cupti PRIVATE ${CMAKE_DL_LIBS})
# It joins programs that may bring an older C++ runtime, and its exit handler must outlast a dlclose.
target_link_options(fuselab_cupti PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
set_target_properties(fuselab_cupti PROPERTIES CXX_VISIBILITY_PRESET hidden)
add_dependencies(fuselab_trace fuselab_cupti)
install(TARGETS fuselab_cupti LIBRARY DESTINATION lib/fuselab)
