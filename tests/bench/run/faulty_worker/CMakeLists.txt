fuselab_test(faulty_worker HEAVY USES fuselab::system nlohmann_json::nlohmann_json NEEDS fuselab)
target_compile_definitions(faulty_worker_test PRIVATE FAULTY_WORKER="${CMAKE_CURRENT_SOURCE_DIR}/worker.py")
