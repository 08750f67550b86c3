# Only the headers are needed here. The loader is opened at run time.
find_path(FUSELAB_LEVEL_ZERO_INCLUDE ze_api.h PATH_SUFFIXES level_zero)
if(NOT FUSELAB_LEVEL_ZERO_INCLUDE)
    return()
endif()

fuselab_library(sysman PUBLIC fuselab::core PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(fuselab_sysman SYSTEM PUBLIC ${FUSELAB_LEVEL_ZERO_INCLUDE})
target_compile_definitions(fuselab_sysman INTERFACE FUSELAB_HAS_SYSMAN)

add_executable(fuselab-level-zero-order main.cpp)
fuselab_configure(fuselab-level-zero-order)
target_link_libraries(fuselab-level-zero-order PRIVATE fuselab::sysman)
set_target_properties(fuselab-level-zero-order PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
install(TARGETS fuselab-level-zero-order RUNTIME DESTINATION lib/fuselab)
add_dependencies(fuselab_devices fuselab-level-zero-order)
