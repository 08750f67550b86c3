fuselab_test(llama_build USES fuselab::arms fuselab::system)

# The llama.cpp worker is compiled at run time, with warnings off. Here the compiler and the linter get to see it.
set(FUSELAB_LLAMA_INCLUDE "" CACHE PATH "A folder with llama.h, to check the llama.cpp worker against")
if(FUSELAB_LLAMA_INCLUDE)
    file(GLOB worker_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bench/arms/workers/llama/*.cpp
         ${PROJECT_SOURCE_DIR}/bench/arms/workers/llama/probe/*.cpp)
    add_library(llama_worker_check OBJECT ${worker_sources})
    fuselab_configure(llama_worker_check)
    target_include_directories(llama_worker_check SYSTEM PRIVATE ${FUSELAB_LLAMA_INCLUDE})
    target_link_libraries(llama_worker_check PRIVATE nlohmann_json::nlohmann_json)
    target_compile_options(llama_worker_check PRIVATE -O0)
endif()
