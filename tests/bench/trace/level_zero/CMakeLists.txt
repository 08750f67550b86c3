add_executable(level_zero_program doubles/program.cpp)
fuselab_configure(level_zero_program)
target_include_directories(level_zero_program SYSTEM PRIVATE ${FUSELAB_LEVEL_ZERO_INCLUDE})
target_compile_options(level_zero_program PRIVATE -O0)
target_link_libraries(level_zero_program PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(level_zero_program PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

fuselab_test(level_zero USES fuselab::trace nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS}
             NEEDS fuselab level_zero_program level_zero_driver)
