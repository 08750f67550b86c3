find_package(GTest REQUIRED CONFIG)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(Python3 3.9 COMPONENTS Interpreter)
include(GoogleTest)

# A program looks for its libraries and data under the prefix that it runs from, which for tests is this folder.
foreach(folder lib share)
    file(CREATE_LINK ../${folder} ${PROJECT_BINARY_DIR}/tests/${folder} SYMBOLIC)
endforeach()

fuselab_subdirectories()
