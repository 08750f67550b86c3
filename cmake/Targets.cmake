# Each source folder is one target, made of the files in it, that names the targets it may use.

# The project's include root and warnings.
function(fuselab_configure target)
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
    target_compile_options(${target} PRIVATE
        $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wshadow -Wno-missing-field-initializers>
        $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-maybe-uninitialized>) # it cries wolf at std::optional
    set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${FUSELAB_WERROR})
    # A shared library is loaded by programs that lack the sanitizers' runtime.
    get_target_property(type ${target} TYPE)
    if(FUSELAB_SANITIZE AND NOT type MATCHES "MODULE|SHARED")
        target_compile_options(${target} PRIVATE -fsanitize=${FUSELAB_SANITIZE} -fno-sanitize-recover=all)
        target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
        target_link_options(${target} PRIVATE -fsanitize=${FUSELAB_SANITIZE})
    endif()
endfunction()

# fuselab_library(NAME [PUBLIC targets...] [PRIVATE targets...]) makes fuselab::NAME of the current folder.
function(fuselab_library name)
    cmake_parse_arguments(PARSE_ARGV 1 uses "" "" "PUBLIC;PRIVATE")
    file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu)
    list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
    add_library(fuselab_${name} STATIC ${sources})
    add_library(fuselab::${name} ALIAS fuselab_${name})
    fuselab_configure(fuselab_${name})
    set_target_properties(fuselab_${name} PROPERTIES EXPORT_NAME ${name})
    target_link_libraries(fuselab_${name} PUBLIC ${uses_PUBLIC} PRIVATE ${uses_PRIVATE})
endfunction()

# fuselab_test(NAME [HEAVY] USES targets... [NEEDS targets...]) makes build/tests/bin/NAME_test of the current
# folder. NEEDS are programs that the tests start. HEAVY tests run only under `scripts/test --all`.
function(fuselab_test name)
    cmake_parse_arguments(PARSE_ARGV 1 test "HEAVY" "" "USES;NEEDS")
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
    add_executable(${name}_test ${sources})
    fuselab_configure(${name}_test)
    target_link_libraries(${name}_test PRIVATE ${test_USES} GTest::gmock_main)
    # Test code is never the hot path, and optimising it doubles the time of a build.
    target_compile_options(${name}_test PRIVATE -O0)
    set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    if(test_NEEDS)
        add_dependencies(${name}_test ${test_NEEDS})
    endif()
    set(label quick)
    if(test_HEAVY)
        set(label heavy)
    endif()
    gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                         PROPERTIES LABELS ${label} TIMEOUT 900)
endfunction()

# fuselab_python_test(NAME SCRIPT [HEAVY] [ARGUMENTS words...] [ENVIRONMENT NAME=VALUE...]) runs a unittest script.
function(fuselab_python_test name script)
    cmake_parse_arguments(PARSE_ARGV 2 test "HEAVY" "" "ARGUMENTS;ENVIRONMENT")
    if(Python3_FOUND)
        add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${script} -v ${test_ARGUMENTS})
    else()
        add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "OK (skipped=all): it needs Python 3.9")
    endif()
    set(label quick)
    if(test_HEAVY)
        set(label heavy)
    endif()
    set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 900 SKIP_REGULAR_EXPRESSION "OK \\(skipped="
                         ENVIRONMENT "FUSELAB_PROGRAM=$<TARGET_FILE:fuselab>;${test_ENVIRONMENT}")
endfunction()

# The targets of a folder and of all folders below it, but for those that only the linter sees.
function(fuselab_targets_below folder result)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    list(FILTER targets EXCLUDE REGEX "_lint$")
    get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
    foreach(child IN LISTS children)
        fuselab_targets_below(${child} below)
        list(APPEND targets ${below})
    endforeach()
    set(${result} ${targets} PARENT_SCOPE)
endfunction()

# Adds every folder directly below the current one that has a CMakeLists.txt.
function(fuselab_subdirectories)
    file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
    foreach(list IN LISTS lists)
        cmake_path(GET list PARENT_PATH folder)
        add_subdirectory(${folder})
    endforeach()
endfunction()

# fuselab_lint_only(NAME SOURCE [INCLUDE_FOLDER...]): puts a file that is compiled some other way into the compile
# commands, where the linter finds it.
function(fuselab_lint_only stem source)
    set(name ${stem}_lint)
    add_library(${name} OBJECT EXCLUDE_FROM_ALL ${source})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
    target_include_directories(${name} SYSTEM PRIVATE ${ARGN})
endfunction()
