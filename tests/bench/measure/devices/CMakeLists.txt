# Stand-ins for the driver's two libraries, under their real names in a folder of their own.
add_library(scripted_nvml MODULE doubles/scripted_nvml.cpp)
add_library(scripted_cuda MODULE doubles/scripted_cuda.cpp)
fuselab_configure(scripted_nvml)
set_target_properties(scripted_nvml PROPERTIES OUTPUT_NAME nvidia-ml)
set_target_properties(scripted_cuda PROPERTIES OUTPUT_NAME cuda)
set_target_properties(scripted_nvml scripted_cuda PROPERTIES
    SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/scripted_nvidia)

fuselab_test(devices USES fuselab::devices NEEDS scripted_nvml scripted_cuda)
target_compile_definitions(devices_test PRIVATE FUSELAB_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
                                                FUSELAB_COMPILER="${CMAKE_CXX_COMPILER}")

if(TARGET fuselab_sysman)
    add_subdirectory(sysman)
endif()
