# llama.cpp's structs change under one soname, so this worker is compiled at run time against each arm's own
# headers. Here its sources, and the headers that they need, are only laid out beside the program.
set(kit ${PROJECT_BINARY_DIR}/share/fuselab/llama-worker)
file(REMOVE_RECURSE ${kit})

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.cpp *.hpp probe/*.cpp
     ../protocol/*.cpp ../protocol/*.hpp)
foreach(source IN LISTS sources ITEMS bench/core/properties.hpp bench/core/settings.hpp engine/base/error.cpp
               engine/base/error.hpp)
    configure_file(${PROJECT_SOURCE_DIR}/${source} ${kit}/${source} COPYONLY)
endforeach()

get_target_property(json_folders nlohmann_json::nlohmann_json INTERFACE_INCLUDE_DIRECTORIES)
find_path(FUSELAB_JSON_INCLUDE nlohmann/json.hpp HINTS ${json_folders} REQUIRED)
file(COPY ${FUSELAB_JSON_INCLUDE}/nlohmann DESTINATION ${kit})

if(FUSELAB_HAS_CUDA)
    find_path(FUSELAB_NVTX_INCLUDE nvtx3/nvToolsExt.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
    if(FUSELAB_NVTX_INCLUDE)
        file(COPY ${FUSELAB_NVTX_INCLUDE}/nvtx3 DESTINATION ${kit})
    endif()
endif()

install(DIRECTORY ${kit} DESTINATION share/fuselab)
