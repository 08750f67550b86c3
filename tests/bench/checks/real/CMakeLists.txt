fuselab_test(real_checks HEAVY USES fuselab::arms fuselab::checks fuselab::synthetic nlohmann_json::nlohmann_json
             NEEDS fuselab planted_worker fuselab-engine-worker)

if(FUSELAB_LLAMA_INCLUDE)
    add_library(llama_faults MODULE shim/faults.cpp)
    fuselab_configure(llama_faults)
    target_include_directories(llama_faults SYSTEM PRIVATE ${FUSELAB_LLAMA_INCLUDE})
    set_target_properties(llama_faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    add_dependencies(real_checks_test llama_faults)
endif()
