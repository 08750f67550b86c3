add_subdirectory(doubles)
fuselab_test(drivers USES fuselab::drivers NEEDS scripted_gbench)
target_compile_definitions(drivers_test PRIVATE SCRIPTED_GBENCH="$<TARGET_FILE:scripted_gbench>")
