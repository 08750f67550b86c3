find_package(tomlplusplus 3 REQUIRED)

fuselab_library(config PUBLIC fuselab::core PRIVATE fuselab::system tomlplusplus::tomlplusplus)
