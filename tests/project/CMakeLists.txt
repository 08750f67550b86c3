# Writes, for each target of the product and of the engine's tests, its folder and the targets that it
# links and that it passes on.
set(listing "")
foreach(part engine bench tests/engine)
    fuselab_targets_below(${PROJECT_SOURCE_DIR}/${part} targets)
    foreach(target IN LISTS targets)
        get_target_property(folder ${target} SOURCE_DIR)
        get_property(links TARGET ${target} PROPERTY LINK_LIBRARIES)
        get_property(includes TARGET ${target} PROPERTY FUSELAB_INCLUDES)
        list(APPEND links ${includes})
        get_property(passed_on TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
        string(APPEND listing "${target}\t${folder}\t${links}\t${passed_on}\n")
    endforeach()
endforeach()
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/targets.tsv "${listing}")
fuselab_python_test(Project.Includes includes_test.py ENVIRONMENT FUSELAB_TARGETS=${CMAKE_CURRENT_BINARY_DIR}/targets.tsv)

fuselab_python_test(Project.CudaTargets cuda_targets_test.py ENVIRONMENT CMAKE=${CMAKE_COMMAND})

fuselab_python_test(Project.Results results_test.py)

fuselab_python_test(Project.Installation installation_test.py HEAVY
                    ENVIRONMENT CMAKE=${CMAKE_COMMAND} CPACK=${CMAKE_CPACK_COMMAND} CXX=${CMAKE_CXX_COMPILER})

# So that the compiler and the linter see the example, which only the heavy test builds as its users do.
add_library(example_check OBJECT ${PROJECT_SOURCE_DIR}/examples/engine/greedy.cpp)
fuselab_configure(example_check)
target_link_libraries(example_check PRIVATE fuselab::engine)
