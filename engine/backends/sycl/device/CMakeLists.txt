find_program(FUSELAB_SYCL_COMPILER icpx PATHS ENV CMPLR_ROOT /opt/intel/oneapi/compiler/latest PATH_SUFFIXES bin
             DOC "The SYCL compiler")
if(NOT FUSELAB_SYCL_COMPILER)
    message(STATUS "No icpx found: building without the SYCL back end")
    return()
endif()
message(STATUS "SYCL with ${FUSELAB_SYCL_COMPILER}")

# The module shares a process with code from the project's compiler, so it takes that one's C++ library.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-libgcc-file-name OUTPUT_VARIABLE libgcc)
cmake_path(GET libgcc PARENT_PATH gcc_folder)
file(REAL_PATH ${FUSELAB_SYCL_COMPILER} compiler)
cmake_path(GET compiler PARENT_PATH compiler_folder)
cmake_path(REPLACE_FILENAME compiler_folder lib OUTPUT_VARIABLE runtime_folder)

# CMake has one C++ compiler a project, hence the custom command. Without contraction, fused and unfused kernels
# round alike; with an image for each kernel, a program compiles only those that it launches.
set(module ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libfuselab_sycl.so)
file(GLOB inputs CONFIGURE_DEPENDS *.hpp ${PROJECT_SOURCE_DIR}/engine/formats/*.hpp)
add_custom_command(OUTPUT ${module}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
    COMMAND ${FUSELAB_SYCL_COMPILER} -fsycl -fsycl-device-code-split=per_kernel -std=c++20 -O2 -fno-strict-aliasing
            -fp-model=precise -ffp-contract=off -Wno-overriding-option -Wall -Wextra -Wno-missing-field-initializers
            $<$<BOOL:${FUSELAB_WERROR}>:-Werror> -Wno-unused-command-line-argument
            --sysroot=/ --gcc-install-dir=${gcc_folder} -I${PROJECT_SOURCE_DIR}
            -shared -fPIC -fvisibility=hidden -Wl,-rpath,${runtime_folder}
            ${CMAKE_CURRENT_SOURCE_DIR}/queues.cpp -o ${module}
    DEPENDS queues.cpp ${inputs} ../kernels.hpp ../module.hpp ${PROJECT_SOURCE_DIR}/engine/graph/functions.hpp
            ${PROJECT_SOURCE_DIR}/engine/graph/ops.hpp
    COMMENT "Building the SYCL module" COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(fuselab_sycl_module DEPENDS ${module})
set_property(TARGET fuselab_sycl_module PROPERTY FUSELAB_INCLUDES fuselab::sycl_backend) # it links nothing
add_dependencies(fuselab_sycl_backend fuselab_sycl_module)
fuselab_lint_only(sycl_module queues.cpp ${compiler_folder}/../include)
install(PROGRAMS ${module} DESTINATION lib/fuselab)
