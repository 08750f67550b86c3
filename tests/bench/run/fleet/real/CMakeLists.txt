fuselab_test(real_fleet HEAVY USES fuselab::store nlohmann_json::nlohmann_json NEEDS fuselab)
target_compile_definitions(real_fleet_test PRIVATE SERVERS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
