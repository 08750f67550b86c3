fuselab_library(engine_worker PUBLIC fuselab::core fuselab::protocol fuselab::runtime nlohmann_json::nlohmann_json
                PRIVATE ${CMAKE_DL_LIBS})
if(FUSELAB_HAS_CUDA)
    target_include_directories(fuselab_engine_worker SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS}) # for NVTX
endif()

add_executable(fuselab-engine-worker main.cpp)
fuselab_configure(fuselab-engine-worker)
target_link_libraries(fuselab-engine-worker PRIVATE fuselab::engine_worker)
install(TARGETS fuselab-engine-worker RUNTIME DESTINATION bin)
