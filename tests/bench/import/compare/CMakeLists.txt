fuselab_test(compare USES fuselab::compare fuselab::report fuselab::system)
target_compile_definitions(compare_test PRIVATE FUSELAB_CASES="${CMAKE_CURRENT_SOURCE_DIR}/../cases")
