fuselab_test(fleet USES fuselab::fleet fuselab::store nlohmann_json::nlohmann_json NEEDS fuselab scripted_nvml scripted_cuda)
target_compile_definitions(fleet_test PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

add_subdirectory(real)
