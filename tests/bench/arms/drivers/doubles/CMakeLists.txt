find_package(benchmark REQUIRED)

add_executable(scripted_gbench scripted_gbench.cpp)
fuselab_configure(scripted_gbench)
target_link_libraries(scripted_gbench PRIVATE benchmark::benchmark)
set_target_properties(scripted_gbench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
