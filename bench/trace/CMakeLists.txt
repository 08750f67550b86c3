fuselab_library(trace PUBLIC fuselab::analysis fuselab::drivers fuselab::config fuselab::system
                PRIVATE fuselab::import fuselab::level_zero_files nlohmann_json::nlohmann_json)

add_subdirectory(level_zero)

if(FUSELAB_HAS_CUDA)
    add_subdirectory(cupti)
endif()
