add_library(scripted_cupti MODULE doubles/scripted_cupti.cpp)
target_include_directories(scripted_cupti SYSTEM PRIVATE ${FUSELAB_CUPTI_INCLUDE} ${CUDAToolkit_INCLUDE_DIRS})
add_executable(scripted_driver doubles/scripted_driver.cpp)
target_link_libraries(scripted_driver PRIVATE ${CMAKE_DL_LIBS})
add_executable(graph_replayer doubles/graph_replayer.cu)
target_link_libraries(graph_replayer PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(graph_replayer PROPERTIES CUDA_STANDARD 17)
set_target_properties(scripted_cupti scripted_driver graph_replayer PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

fuselab_test(cupti USES fuselab::trace NEEDS scripted_cupti scripted_driver graph_replayer)
