# A process can hold one loader, so the checks are a program that the test starts under each.
add_executable(sysman_checks checks/cards_test.cpp)
fuselab_configure(sysman_checks)
target_link_libraries(sysman_checks PRIVATE fuselab::devices GTest::gmock_main)
target_compile_options(sysman_checks PRIVATE -O0)
set_target_properties(sysman_checks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

fuselab_test(sysman USES fuselab::system ${CMAKE_DL_LIBS} NEEDS sysman_checks level_zero_driver)
