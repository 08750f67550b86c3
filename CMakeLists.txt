cmake_minimum_required(VERSION 3.24)
project(fuselab VERSION 0.2.0 LANGUAGES CXX
        DESCRIPTION "Did a kernel fusion fire, is the output still right, and is it faster?")

option(FUSELAB_TESTS "Build the tests and the kernel benchmarks" OFF)
option(FUSELAB_CUDA "Build the CUDA back end and the CUPTI census when nvcc is found" ON)
option(FUSELAB_WERROR "Treat compiler warnings as errors" OFF)
set(FUSELAB_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/fuselab)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Targets)
include(Cuda)

find_package(fmt 9 REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(engine)
add_subdirectory(bench)

include(Install)
include(Packages)

if(FUSELAB_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
