if(TARGET fuselab_sycl_module AND FUSELAB_LEVEL_ZERO_INCLUDE)
    fuselab_test(sycl HEAVY USES fuselab::trace fuselab::synthetic ${CMAKE_DL_LIBS}
                 NEEDS fuselab level_zero_driver old_loader_bridge agreement_test fusion_test ops_test runtime_test)
else()
    add_test(NAME Sycl COMMAND ${CMAKE_COMMAND} -E echo "Skipped: this build has no icpx or no Level Zero headers")
    set_tests_properties(Sycl PROPERTIES LABELS heavy SKIP_REGULAR_EXPRESSION Skipped)
endif()
