find_package(nlohmann_json 3.11 REQUIRED)

# The lab spends its time waiting for its arms, and optimising it harder only slows the build.
add_compile_options($<$<CONFIG:Release>:-O1>)

# So that the tests stop at an empty optional or an index out of range, which may otherwise pass unseen.
if(FUSELAB_TESTS)
    add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()

fuselab_subdirectories()
