fuselab_library(devices PUBLIC fuselab::system PRIVATE $<TARGET_NAME_IF_EXISTS:fuselab::sysman> ${CMAKE_DL_LIBS} Threads::Threads)

add_subdirectory(sysman)
add_subdirectory(cuda_order)
add_dependencies(fuselab_devices fuselab-cuda-order)
