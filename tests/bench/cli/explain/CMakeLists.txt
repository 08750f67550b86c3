fuselab_test(explain USES fuselab::system nlohmann_json::nlohmann_json NEEDS fuselab fuselab-engine-worker)
target_compile_definitions(explain_test PRIVATE FUSELAB_PROGRAMS="$<TARGET_FILE_DIR:fuselab>" SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

fuselab_subdirectories()
