fuselab_test(trace USES fuselab::trace)

if(TARGET fuselab_cupti)
    add_subdirectory(cupti)
endif()
if(TARGET fuselab_level_zero)
    add_subdirectory(level_zero)
endif()
add_subdirectory(vulkan)
