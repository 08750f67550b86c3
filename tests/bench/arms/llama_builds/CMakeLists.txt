fuselab_test(llama_builds HEAVY USES fuselab::gguf fuselab::system nlohmann_json::nlohmann_json NEEDS fuselab)
target_compile_definitions(llama_builds_test PRIVATE SETTING_FAULTS="${CMAKE_CURRENT_SOURCE_DIR}/shim/setting_faults.cpp")

if(FUSELAB_LLAMA_INCLUDE)
    fuselab_lint_only(setting_faults shim/setting_faults.cpp ${FUSELAB_LLAMA_INCLUDE})
endif()
