fuselab_test(run_from_source USES fuselab::system nlohmann_json::nlohmann_json NEEDS fuselab)
target_compile_definitions(run_from_source_test PRIVATE FUSELAB_PROGRAM="$<TARGET_FILE:fuselab>")
