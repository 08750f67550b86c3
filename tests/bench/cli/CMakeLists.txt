fuselab_test(cli USES fuselab::system nlohmann_json::nlohmann_json NEEDS fuselab scripted_gbench)
target_compile_definitions(cli_test PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

fuselab_subdirectories()
